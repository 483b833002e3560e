# MLIR-AIE programming guide: vector times scalar.
format: 1
sources:
  - Xilinx/mlir-aie@05349c0d programming_guide/section-4/section-4c/README.md
cases:
  scalar:
    machine: npu1
    workload: scale.yaml
    set: {LANES: 1}
    limit: compute
    figures:
      kernel_cycles: {published: 10250, unit: cycles, grade: medium, measure: body_cycles}
  unpipelined:
    machine: npu1
    workload: scale.yaml
    set: {PIPELINE: 0}
    limit: compute
    figures:
      kernel_cycles: {published: 495, unit: cycles, grade: high, measure: body_cycles}
      ii: {published: 15, unit: cycles, grade: high}
  pipelined:
    machine: npu1
    workload: scale.yaml
    limit: compute
    figures:
      kernel_cycles: {published: 72, unit: cycles, grade: high, measure: body_cycles}
      ii: {published: 2, unit: cycles, grade: high}
      transfer_cycles: {published: 512, unit: cycles, grade: high, measure: active_cycles, of: work.a, limit: port}
