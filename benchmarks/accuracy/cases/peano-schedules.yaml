# Loop schedules pinned by the open AIE compiler tests.
format: 1
sources:
  - Xilinx/llvm-aie@76b2c5cb llvm/test/CodeGen/AIE/aie2/schedule/postpipeliner/gemm.mir
  - Xilinx/llvm-aie@c3e2edd4 llvm/test/CodeGen/AIE/aie2/schedule/postpipeliner/conv2d.mir
  - Xilinx/llvm-aie@002fb009 llvm/test/CodeGen/AIE/aie2/schedule/postpipeliner/bitwisexor.mir
  - Xilinx/llvm-aie@76b2c5cb llvm/test/CodeGen/AIE/aie2/schedule/postpipeliner/round.mir
  - Xilinx/llvm-aie@002fb009 llvm/test/CodeGen/AIE/aie2/schedule/postpipeliner/ld2-mv-mac2-st2.mir
  - Xilinx/llvm-aie@3e8d4282 llvm/test/CodeGen/AIE/aie2/end-to-end/Mul2D.ll
cases:
  gemm-bf16:
    machine: npu1
    workload: program.yaml
    set: {KERNEL: gemm_bf16}
    limit: compute
    figures:
      ii: {published: 24, unit: cycles, grade: medium}
  conv2d-int8:
    machine: npu1
    workload: program.yaml
    set: {KERNEL: conv2d_int8}
    limit: compute
    figures:
      ii: {published: 8, unit: cycles, grade: high}
  xor:
    machine: npu1
    workload: program.yaml
    set: {KERNEL: xor}
    limit: compute
    figures:
      ii: {published: 5, unit: cycles, grade: high}
  round:
    machine: npu1
    workload: program.yaml
    set: {KERNEL: rounding}
    limit: compute
    figures:
      ii: {published: 5, unit: cycles, grade: high}
  load-mac-store:
    machine: npu1
    workload: program.yaml
    set: {KERNEL: load_mac_store}
    limit: compute
    figures:
      ii: {published: 2, unit: cycles, grade: high}
  mul-unpipelined:
    machine: npu1
    workload: program.yaml
    set: {KERNEL: mul_unpipelined}
    limit: compute
    figures:
      ii: {published: 16, unit: cycles, grade: high}
