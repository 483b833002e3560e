# Whole-array GEMM.
# int8 stands in for bfp16, and a half-length inner dimension for the short buffer of A.
format: 1
sources:
  - andrej/mlir-aie@3ca0193c programming_examples/ml/block_datatypes/gemm_asymmetric_tile_buffering/README.md
  - jdominick05/ignite-xdna@006d3aee docs/SILICON.md
cases:
  npu2.asymmetric:
    machine: strix
    workload: whole_array.yaml
    set: {T: 8, TALL: 2, WIDE: 2, TYPE: int8, OUT: int8, R: 8, TM: 192, TK: 64, TN: 96, COLS: 8, STEPS: 64, machine.core.scheduling: chess}
    limit: port
    figure: {published: 31.3, unit: TFLOPS, grade: medium, measure: launch_rate, repeats: 8, work: 38654705664}
  npu1.bf16-1024:
    machine: phoenix
    workload: whole_array.yaml
    set: {TN: 32, STEPS: 16, machine.core.scheduling: peano}
    limit: compute
    figure: {published: 2072.54, unit: GFLOPS, grade: medium, measure: launch_rate, repeats: 32, work: 2147483648}
