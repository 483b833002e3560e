# Compiled MLIR-AIE matrix kernel timed alone on Phoenix.
format: 1
sources:
  - jdominick05/ignite-xdna@5a730e9a results/aie/notes_tnzr_cross_audit.md
cases:
  bfloat16-32x64x32:
    machine: phoenix
    workload: resident.yaml
    set: {TYPE: bfloat16, OUT: float32, TM: 32, TK: 64, TN: 32, machine.core.scheduling: peano}
    limit: compute
    figures:
      cycles_per_call: {published: 1418.5, unit: cycles, grade: medium, measure: call_cycles}
  int8-32x32x32:
    machine: phoenix
    workload: resident.yaml
    set: {TYPE: int8, OUT: int32, TM: 32, TK: 32, TN: 32, T: 8, WIDE: 2, machine.core.scheduling: peano}
    limit: compute
    figures:
      cycles_per_call: {published: 533.4, unit: cycles, grade: medium, measure: call_cycles}
  int8-64x64x64:
    machine: phoenix
    workload: resident.yaml
    set: {TYPE: int8, OUT: int32, TM: 64, TK: 64, TN: 64, T: 8, WIDE: 2, machine.core.scheduling: peano}
    limit: compute
    figures:
      cycles_per_call: {published: 2604.8, unit: cycles, grade: medium, measure: call_cycles}
