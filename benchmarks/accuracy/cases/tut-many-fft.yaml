# AIE-ML many-instance FFT tutorial.
format: 1
sources:
  - Xilinx/Vitis-Tutorials@de31f560 AI_Engine_Development/AIE-ML/Design_Tutorials/04-AIE-API-based-FFT-for-many-instances-applications/README.md
cases:
  64-kernels:
    machine: aie
    workload: fft
    set: {KER_ILV: 1}
    limit: compute
    figures:
      core_busy: {published: 25, unit: percent, grade: medium, bound: less_than}
  16-kernels:
    machine: aie
    workload: fft
    set: {KER_ILV: 4}
    limit: compute
    figures:
      core_busy: {published: 90, unit: percent, grade: medium, bound: greater_than}
