# Core pipeline and bank microbenchmarks on Phoenix.
format: 1
sources:
  - jdominick05/ignite-xdna@19538e95 docs/SILICON.md
  - jdominick05/ignite-xdna@5a730e9a results/aie/notes_tnzr_cross_audit.md
  - FIM43-Redeye/xdna-emu@7380bd56 docs/superpowers/findings/2026-07-02-in-kernel-timer-oracle-works.md
  - FIM43-Redeye/xdna-emu@7380bd56 docs/coverage/aiesim-oracle-assessment.md
cases:
  two-loads-one-bank:
    machine: npu1
    workload: two_loads.yaml
    set: {B: 8 kB}
    limit: compute
    figures:
      cycles_per_iteration: {published: 12.0, unit: cycles, grade: medium, measure: stalls_per_pass, less: 11}
  two-loads-two-banks:
    machine: npu1
    workload: two_loads.yaml
    set: {B: 16 kB}
    limit: compute
    figures:
      cycles_per_iteration: {published: 11.0, unit: cycles, grade: medium, measure: stalls_per_pass, less: 11}
  scalar-loop:
    machine: npu1
    workload: program.yaml
    set: {KERNEL: scalar_loop}
    limit: compute
    figures:
      cycles_per_iteration: {published: 9.0, unit: cycles, grade: high, measure: ii}
  mac-chain-bfloat16:
    machine: npu1
    workload: program.yaml
    set: {KERNEL: mac_chain_bfloat16}
    limit: compute
    figures:
      min_dependent_distance: {published: 4, unit: cycles, grade: high, measure: ii, sets: core.instructions}
  mac-chain-int8:
    machine: npu1
    workload: program.yaml
    set: {KERNEL: mac_chain_int8}
    limit: compute
    figures:
      min_dependent_distance: {published: 2, unit: cycles, grade: high, measure: ii, sets: core.instructions}
  timer-loop:
    machine: npu1
    workload: program.yaml
    set: {KERNEL: scalar_loop}
    limit: compute
    figures:
      program_cycles: {published: 9024, unit: cycles, grade: high, measure: kernel_cycles}
  lock-request:
    machine: npu1
    workload: program.yaml
    set: {CALLS: 0, ACQUIRES: 1}
    limit: compute
    figures:
      stall_cycles: {published: 1, unit: cycles, grade: high, measure: program_cycles, sets: locks.core_stall}
