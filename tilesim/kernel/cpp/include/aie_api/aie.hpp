// The prelude has all of the API already.
#pragma once
#include <tilesim/prelude.hpp>

#ifdef AIE_API_EMULATE_BFLOAT16_MMUL_WITH_BFP16
template <> constexpr bool tilesim::prefers_blocks<bfloat16> = true;
#endif
