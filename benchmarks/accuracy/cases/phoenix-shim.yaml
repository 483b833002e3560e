# Shim DMA duration against length on Phoenix.
format: 1
sources:
  - FIM43-Redeye/xdna-emu@7380bd56 data/hw-shim-throughput-2026-05-25.csv
cases:
  ddr-read-1024:
    machine: npu1
    workload: memory_tile.yaml
    set: {WORDS: 1024}
    limit: port
    figures:
      transfer_cycles: {published: 1247, unit: cycles, grade: medium, measure: task_cycles, of: x->held, sets: interface.dram.read_latency}
  ddr-write-1024:
    machine: npu1
    workload: memory_tile.yaml
    set: {WORDS: 1024}
    limit: port
    figures:
      transfer_cycles: {published: 1187, unit: cycles, grade: high, measure: task_cycles, of: y<-held, sets: interface.dram.write_latency}
  ddr-read-2048:
    machine: npu1
    workload: memory_tile.yaml
    set: {WORDS: 2048}
    limit: port
    figures:
      transfer_cycles: {published: 3421, unit: cycles, grade: medium, measure: task_cycles, of: x->held, sets: interface.dram.read_latency}
  ddr-write-2048:
    machine: npu1
    workload: memory_tile.yaml
    set: {WORDS: 2048}
    limit: port
    figures:
      transfer_cycles: {published: 2217, unit: cycles, grade: high, measure: task_cycles, of: y<-held, sets: interface.dram.write_latency}
  ddr-read-4096:
    machine: npu1
    workload: memory_tile.yaml
    set: {WORDS: 4096}
    limit: port
    figures:
      transfer_cycles: {published: 5304, unit: cycles, grade: medium, measure: task_cycles, of: x->held, sets: interface.dram.read_latency}
  ddr-write-4096:
    machine: npu1
    workload: memory_tile.yaml
    set: {WORDS: 4096}
    limit: port
    figures:
      transfer_cycles: {published: 4261, unit: cycles, grade: high, measure: task_cycles, of: y<-held, sets: interface.dram.write_latency}
  ddr-read-8192:
    machine: npu1
    workload: memory_tile.yaml
    set: {WORDS: 8192}
    limit: port
    figures:
      transfer_cycles: {published: 9121, unit: cycles, grade: medium, measure: task_cycles, of: x->held, sets: interface.dram.read_latency}
  ddr-write-8192:
    machine: npu1
    workload: memory_tile.yaml
    set: {WORDS: 8192}
    limit: port
    figures:
      transfer_cycles: {published: 8357, unit: cycles, grade: high, measure: task_cycles, of: y<-held, sets: interface.dram.write_latency}
  ddr-read-16384:
    machine: npu1
    workload: memory_tile.yaml
    set: {WORDS: 16384}
    limit: port
    figures:
      transfer_cycles: {published: 17963, unit: cycles, grade: medium, measure: task_cycles, of: x->held, sets: interface.dram.read_latency}
  ddr-write-16384:
    machine: npu1
    workload: memory_tile.yaml
    set: {WORDS: 16384}
    limit: port
    figures:
      transfer_cycles: {published: 16525, unit: cycles, grade: high, measure: task_cycles, of: y<-held, sets: interface.dram.write_latency}
