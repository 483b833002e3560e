# Hello XDNA hand-scheduled matrix kernels.
format: 1
sources:
  - scalable-analyses/xdna@d9414699 docs/source/xdna1_kernel.rst
  - jdominick05/ignite-xdna@5a730e9a results/aie/notes_tnzr_cross_audit.md
  - scalable-analyses/xdna@d9414699 docs/source/xdna2_kernel.rst
  - scalable-analyses/xdna@d9414699 src/bf16_mac.s
cases:
  xdna1:
    machine: npu1
    workload: program.yaml
    set: {KERNEL: xdna1, machine.clock: 1.8 GHz, machine.core.scheduling: hand}
    limit: compute
    figures:
      kernel_cycles: {published: 288, unit: cycles, grade: high}
      throughput: {published: 398, unit: GFLOP/s, grade: high, measure: flops, work: 65536}
      throughput-repeat: {published: 397.5, unit: GFLOP/s, grade: high, measure: flops, work: 65536}
  xdna2:
    machine: npu2
    workload: program.yaml
    set: {KERNEL: xdna2, machine.clock: 1.8 GHz, machine.core.scheduling: hand}
    limit: compute
    figures:
      kernel_cycles: {published: 800, unit: cycles, grade: high}
      throughput: {published: 1760, unit: GFLOP/s, grade: high, measure: flops, work: 786432}
  single-mac:
    machine: npu1
    workload: program.yaml
    set: {KERNEL: single_mac}
    limit: compute
    figures:
      kernel_cycles: {published: 19, unit: cycles, grade: high}
