# DRAM bandwidth on three NPU2 machines.
# Users get rates that were read from figures set aside. Those figures are scored `blind`, with Strix Halo's rates.
format: 1
sources:
  - artlite-project/artlite@4dd6ce9a docs/probe.md
  - atassis/xdna-engine@07531c3e docs/aie2p-architecture-and-roofline.md
cases:
  halo.read-1x1:
    machine: strix-halo
    workload: dram.yaml
    set: {LANES: 1, WRITTEN: 1}
    limit: port
    figure: {published: 13.9, unit: GB/s, grade: high, measure: steady_rate, work: 65536, sets: interface.dram.read_efficiency}
  halo.read-1x2:
    machine: strix-halo
    workload: dram.yaml
    set: {LANES: 2, WRITTEN: 1}
    limit: port
    figure: {published: 26.9, unit: GB/s, grade: high, measure: steady_rate, work: 131072}
  halo.read-8x1:
    machine: strix-halo
    workload: dram.yaml
    set: {LANES: 8, WRITTEN: 1}
    limit: port
    figure: {published: 56.4, unit: GB/s, grade: high, measure: steady_rate, work: 524288}
  halo.read-8x2:
    machine: strix-halo
    workload: dram.yaml
    set: {LANES: 16, WRITTEN: 1}
    limit: port
    figure: {published: 56.8, unit: GB/s, grade: high, measure: steady_rate, work: 1048576, sets: interface.dram.read_bandwidth}
  halo.write-8x2:
    machine: strix-halo
    workload: dram.yaml
    set: {LANES: 16, READ: 1}
    limit: port
    figure: {published: 57.6, unit: GB/s, grade: high, measure: steady_rate, work: 1048576, sets: interface.dram.write_bandwidth}
  halo.both-8x1:
    machine: strix-halo
    workload: dram.yaml
    set: {LANES: 8}
    limit: port
    figure: {published: 76.1, unit: GB/s, grade: high, measure: steady_rate, work: 1048576, sets: interface.dram.bandwidth}
  krackan.read-1x1:
    machine: krackan-lpddr5x
    workload: dram.yaml
    set: {LANES: 1, WRITTEN: 1}
    limit: port
    figure: {published: 14.2, unit: GB/s, grade: high, measure: steady_rate, work: 65536, sets: interface.dram.read_efficiency}
  krackan.read-1x2:
    machine: krackan-lpddr5x
    workload: dram.yaml
    set: {LANES: 2, WRITTEN: 1}
    limit: port
    figure: {published: 28.1, unit: GB/s, grade: high, measure: steady_rate, work: 131072}
  krackan.read-8x1:
    machine: krackan-lpddr5x
    blind: &halo
      interface.dram.bandwidth: 76.1 GB/s
      interface.dram.read_bandwidth: 56.8 GB/s
      interface.dram.write_bandwidth: 57.6 GB/s
    workload: dram.yaml
    set: {LANES: 8, WRITTEN: 1}
    limit: port
    figure: {published: 80.1, unit: GB/s, grade: high, measure: steady_rate, work: 524288}
  krackan.read-8x2:
    machine: krackan-lpddr5x
    blind: *halo
    workload: dram.yaml
    set: {LANES: 16, WRITTEN: 1}
    limit: port
    figure: {published: 97.8, unit: GB/s, grade: high, measure: steady_rate, work: 1048576}
  krackan.write-8x2:
    machine: krackan-lpddr5x
    blind: *halo
    workload: dram.yaml
    set: {LANES: 16, READ: 1}
    limit: port
    figure: {published: 87.2, unit: GB/s, grade: high, measure: steady_rate, work: 1048576}
  krackan.both-8x1:
    machine: krackan-lpddr5x
    blind: *halo
    workload: dram.yaml
    set: {LANES: 8}
    limit: port
    figure: {published: 88.2, unit: GB/s, grade: high, measure: steady_rate, work: 1048576}
  strix.read-1x1:
    machine: strix
    workload: dram.yaml
    set: {LANES: 1, WRITTEN: 1}
    limit: port
    figure: {published: 11.5, unit: GB/s, grade: high, measure: steady_rate, work: 65536}
  strix.read-1x2:
    machine: strix
    workload: dram.yaml
    set: {LANES: 2, WRITTEN: 1}
    limit: port
    figure: {published: 21.4, unit: GB/s, grade: high, measure: steady_rate, work: 131072, sets: interface.dram.read_efficiency}
  strix.read-8x1:
    machine: strix
    workload: dram.yaml
    set: {LANES: 8, WRITTEN: 1}
    limit: port
    figure: {published: 47.3, unit: GB/s, grade: high, measure: steady_rate, work: 524288}
  strix.read-8x2:
    machine: strix
    workload: dram.yaml
    set: {LANES: 16, WRITTEN: 1}
    limit: port
    figure: {published: 53.2, unit: GB/s, grade: high, measure: steady_rate, work: 1048576, sets: interface.dram.read_bandwidth}
  strix.write-8x2:
    machine: strix
    blind: {interface.dram.write_bandwidth: 57.6 GB/s}
    workload: dram.yaml
    set: {LANES: 16, READ: 1}
    limit: port
    figure: {published: 39.9, unit: GB/s, grade: high, measure: steady_rate, work: 1048576}
  strix.both-8x1:
    machine: strix
    workload: dram.yaml
    set: {LANES: 8}
    limit: port
    figure: {published: 53.4, unit: GB/s, grade: high, measure: steady_rate, work: 1048576, sets: interface.dram.bandwidth}
  halo.gather-256:
    machine: strix-halo
    workload: dram.yaml
    set: {LANES: 16, WRITTEN: 1, ROW: 64, STRIDE: 16384}
    limit: port
    figure: {published: 15.6, unit: GB/s, grade: medium, measure: steady_rate, work: 1048576, sets: interface.dram.memory_channels}
  strix-second.read:
    machine: strix
    workload: dram.yaml
    set: {LANES: 16, WRITTEN: 1}
    limit: port
    figure: {published: 52.7, unit: GB/s, grade: medium, measure: steady_rate, work: 1048576}
