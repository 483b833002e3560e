# AIE-ML programming tutorial: 64x64x64 int8 matrix multiply.
format: 1
sources:
  - Xilinx/Vitis-Tutorials@133bda21 AI_Engine_Development/AIE-ML/Design_Tutorials/01-AIE-ML-programming-and-optimization/README.md
  - Xilinx/Vitis-Tutorials@99ee2647 AI_Engine_Development/AIE-ML/Design_Tutorials/01-AIE-ML-programming-and-optimization/ComputeOptimization.md
cases:
  basic-int32:
    machine: aie
    workload: matmul.yaml
    set: {OUT: int32, TOGETHER: 1}
    limit: compute
    figures:
      kernel_cycles: {published: 2092, unit: cycles, grade: high}
      ii: {published: 16, unit: cycles, grade: high}
  basic-int16:
    machine: aie
    workload: matmul.yaml
    set: {OUT: int16, TOGETHER: 1}
    limit: compute
    figures:
      kernel_cycles: {published: 2089, unit: cycles, grade: high}
  paired-int32:
    machine: aie
    workload: matmul.yaml
    set: {OUT: int32, TOGETHER: 2}
    limit: compute
    figures:
      kernel_cycles: {published: 1750, unit: cycles, grade: medium}
  paired-int16:
    machine: aie
    workload: matmul.yaml
    set: {OUT: int16, TOGETHER: 2}
    limit: compute
    figures:
      kernel_cycles: {published: 1121, unit: cycles, grade: high}
      ii: {published: 17, unit: cycles, grade: high}
