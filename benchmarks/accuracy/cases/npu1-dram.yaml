# DRAM bandwidth on Phoenix.
format: 1
sources:
  - jdominick05/ignite-xdna@c9a7ba04 results/llm/npu_read_bw_verdict_desktop2_20260923.log
  - jdominick05/ignite-xdna@006d3aee docs/SILICON.md
cases:
  read-1x1:
    machine: phoenix
    workload: dram.yaml
    set: {LANES: 1, WRITTEN: 1}
    limit: port
    figure: {published: 7.11, unit: GB/s, grade: high, measure: steady_rate, work: 65536}
  read-1x2:
    machine: phoenix
    workload: dram.yaml
    set: {LANES: 2, WRITTEN: 1}
    limit: port
    figure: {published: 14.0, unit: GB/s, grade: high, measure: steady_rate, work: 131072}
  read-4x1:
    machine: phoenix
    workload: dram.yaml
    set: {LANES: 4, WRITTEN: 1}
    limit: port
    figure: {published: 27.49, unit: GB/s, grade: high, measure: steady_rate, work: 262144}
  read-3x2:
    machine: phoenix
    workload: dram.yaml
    set: {LANES: 6, WRITTEN: 1}
    limit: port
    figure: {published: 38.47, unit: GB/s, grade: high, measure: steady_rate, work: 393216}
  read-4x2:
    machine: phoenix
    workload: dram.yaml
    set: {LANES: 8, WRITTEN: 1}
    limit: port
    figure: {published: 47.62, unit: GB/s, grade: high, measure: steady_rate, work: 524288, sets: interface.dram.read_bandwidth}
  copy-1:
    machine: phoenix
    workload: dram.yaml
    set: {LANES: 1}
    limit: port
    figure: {published: 6.898931, unit: GB/s, grade: high, measure: steady_rate, work: 65536}
  copy-64mib:
    machine: phoenix
    workload: dram.yaml
    set: {LANES: 4}
    limit: port
    figure: {published: 56.19, unit: GB/s, grade: medium, measure: steady_rate, work: 524288, sets: interface.dram.bandwidth}
