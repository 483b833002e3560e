# MLIR-AIE microbenchmarks on a VCK190 board.
format: 1
sources:
  - Xilinx/mlir-aie@d33dd500 test/benchmarks/README.md
cases:
  tile-to-tile:
    machine: aie1
    workload: tile_to_tile.yaml
    limit: port
    figures:
      transfer_cycles: {published: 530, unit: cycles, grade: high, measure: delivery_cycles, of: send}
  ddr-to-tile:
    machine: aie1
    workload: tile_to_tile.yaml
    set: {WORDS: 4096}
    limit: port
    figures:
      transfer_cycles: {published: 4437, unit: cycles, grade: medium, measure: task_cycles, of: x->fill, sets: interface.dram.read_latency}
  stream-hop:
    machine: aie1
    workload: tile_to_tile.yaml
    set: {HOPS: 5}
    limit: port
    figures:
      hop_latency: {published: 2, unit: cycles, grade: high, of: send, sets: stream.hop_latency}
  core-start:
    machine: aie1
    workload: program.yaml
    set: {KERNEL: one_store, ROW: 1, CALLS: 0, ACQUIRES: 0, RELEASES: 0}
    limit: compute
    figures:
      program_cycles: {published: 52, unit: cycles, grade: medium, sets: compute.startup}
  one-store:
    machine: aie1
    workload: program.yaml
    set: {KERNEL: one_store, ROW: 1, CALLS: 1, ACQUIRES: 0, RELEASES: 0}
    limit: compute
    figures:
      program_cycles: {published: 57, unit: cycles, grade: medium}
  one-acquire:
    machine: aie1
    workload: program.yaml
    set: {KERNEL: one_store, ROW: 1, CALLS: 0, ACQUIRES: 1, RELEASES: 0}
    limit: compute
    figures:
      program_cycles: {published: 57, unit: cycles, grade: medium, sets: locks.core_stall}
  one-release:
    machine: aie1
    workload: program.yaml
    set: {KERNEL: one_store, ROW: 1, CALLS: 0, ACQUIRES: 0, RELEASES: 1}
    limit: compute
    figures:
      program_cycles: {published: 57, unit: cycles, grade: medium, sets: locks.core_stall}
