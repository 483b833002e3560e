# AIE-ML MNIST ConvNet tutorial.
format: 1
sources:
  - Xilinx/Vitis-Tutorials@82b85bd5 AI_Engine_Development/AIE-ML/Design_Tutorials/08-MNIST-ConvNet/README.md
cases:
  conv1:
    machine: aie
    workload: program.yaml
    set: {FILE: tutorials.py, KERNEL: conv1}
    limit: compute
    figures:
      ii: {published: 17, unit: cycles, grade: high}
  pool1:
    machine: aie
    workload: program.yaml
    set: {FILE: tutorials.py, KERNEL: pool1}
    limit: compute
    figures:
      ii: {published: 16, unit: cycles, grade: medium}
  conv2:
    machine: aie
    workload: program.yaml
    set: {FILE: tutorials.py, KERNEL: conv2}
    limit: compute
    figures:
      ii: {published: 12, unit: cycles, grade: medium}
