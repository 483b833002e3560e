// What AMD's compilers add to the language.
#pragma once

#define restrict __restrict
#define __aie_inline __attribute__((always_inline))
#define __aie_noinline

// hints.py reads these attributes, and moves each to its loop.
#define chess_loop_range(least, ...) [[chess::min_loop_count(least), chess::max_loop_count(__VA_ARGS__)]]
#define chess_loop_count(count) chess_loop_range(count, count)
#define chess_unroll_loop(...) [[chess::unroll_loop(__VA_ARGS__)]]
#define chess_flatten_loop [[chess::unroll_loop()]]
#define chess_no_unroll [[chess::no_unroll]]

// These steer parts of Chess that our scheduler does without.
#define chess_prepare_for_pipelining
#define chess_require_pipelining(...)
#define chess_no_prepare_for_pipelining
#define chess_modulo_scheduling_budget_ratio(...)
#define chess_peel_pipelined_loop(...)
#define chess_pipeline_adjust_preamble(...)
#define chess_pipeline_non_leaf_loop_solution(...)
#define chess_unroll_loop_assuming_multiple(count) chess_unroll_loop(count)
#define chess_keep_sw_loop
#define chess_no_hw_loop
#define chess_allocate(...)
#define chess_storage(...)
#define chess_separator_scheduler(...) ((void)0)
#define chess_separator_scheduler_local(...) ((void)0)
#define chess_separator() ((void)0)
#define chess_memory_fence() ((void)0)
#define chess_alignof(type) alignof(type)
#define chess_protect_access
#define chess_report(value) ((void)(value))
#define chess_copy(value) (value)
#define chess_dont_care(type) type()
#define chess_const(value) __builtin_constant_p(value)
#define chess_manifest(condition) (__builtin_constant_p(condition) && (condition))
#define chess_assert(condition) assert(condition)

// These promise that two pointers are in different banks. The mapper knows where each really is.
#define __aie_dm_resource_a
#define __aie_dm_resource_b
#define __aie_dm_resource_c
#define __aie_dm_resource_d
#define __aie_dm_resource_ab
#define __aie_dm_resource_ac
#define __aie_dm_resource_ad
#define __aie_dm_resource_bc
#define __aie_dm_resource_bd
#define __aie_dm_resource_cd
#define __aie_dm_resource_stack

enum class aie_dm_resource { none, a, b, c, d, ab, ac, ad, bc, bd, cd, stack };
