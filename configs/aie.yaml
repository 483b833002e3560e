# The AIE-ML array of AMD's VE2802, as on the VEK280 board. docs/machines.md explains each key.
# Every value is marked documented, measured, inferred, fitted or assumed; a mark covers what is nested under it.
#   AM020, AM025: AMD's architecture manual and register reference
#   mlir-aie:     Xilinx/mlir-aie, AIETargetModel.h
#   xdna-emu:     FIM43-Redeye/xdna-emu, measurements on Ryzen AI NPU1, which has the same tiles
#   tutorial 13:  Xilinx/Vitis-Tutorials, AIE-ML performance analysis
format: 1
name: aie
extends: parts/aie-ml-core.yaml
measured_as: aie

clock: 1.25 GHz                # documented: AM020 ch. 1
columns: 38                    # documented: mlir-aie

compute:
  rows: 8                      # documented: mlir-aie
  memory: 64 kB                # documented: AM020 ch. 2
  bank_pair: 16 kB             # documented: AM020 ch. 2
  alignment: 32 B              # documented: AM020 ch. 4, vector accesses are aligned
  stack: 1 kB                  # documented: mlir-aie's core operation
  reach: [south, west, north]  # documented: AM020 ch. 2
  mirrored_rows: false         # documented: AM020 ch. 2
  startup: 0                   # assumed
  dma_conflict:
    access: 16 B               # measured: xdna-emu
    core_loses: 0.1            # fitted: xdna-emu's six runs of a core against a channel in one bank
  locks: 16                    # documented: AM020 ch. 2
  streams_in: 1                # documented: AM020 ch. 2
  streams_out: 1               # documented: AM020 ch. 2
  margin_copy:                 # assumed: one load and one store latency, then a vector a cycle
    setup: 12
    bytes_per_cycle: 32
  dma:                         # documented: AM025
    mm2s: 2
    s2mm: 2
    descriptors: 16
    dimensions: 3
    length: 16383
    step: 8192
    wrap: 255
    iterations: 64
    repeats: 256
  switch: {north: 6, south: 4, east: 4, west: 4}  # documented: mlir-aie

memory_tile:
  rows: 2                      # documented: mlir-aie
  memory: 512 kB               # documented: AM020 ch. 5
  locks: 64                    # documented: AM020 ch. 5
  dma:                         # documented: AM025, AM020 ch. 5
    mm2s: 6
    s2mm: 6
    descriptors: 48
    pools: 2
    reaching: 4
    dimensions: 4
    length: 131071
    step: 131072
    wrap: 1023
    iterations: 64
    repeats: 256
    padding: [63, 31, 15]
  switch: {north: 6, south: 4, east: 0, west: 0}  # documented: mlir-aie

interface:
  default: plio
  locks: 16                    # documented: AM020 ch. 3
  dma:                         # documented: AM025
    mm2s: 2
    s2mm: 2
    descriptors: 16
    dimensions: 3
    length: 2**32 - 1
    step: 2**20
    wrap: 1023
    iterations: 64
    repeats: 256
  switch: {north: 6, south: 0, east: 4, west: 4}  # documented: mlir-aie
  plio:
    columns:                   # assumed: AM020 ch. 3 gives 28 columns, but not which
      [5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30, 31, 32]
    inputs: 8                  # documented: AM020 ch. 3
    outputs: 6                 # documented: AM020 ch. 3
    width: 64                  # documented: AM020 ch. 3; a 128-bit port takes two
    bits: [32, 64, 128]        # documented: AM020 ch. 3
    default_bits: 64           # assumed: a full-rate port, as in the Vitis DSP library benchmarks
    default_clock: 625 MHz     # assumed: likewise
    crossing_latency: 8        # assumed
    crossing_words: 16         # assumed
    output_latency: 40         # fitted: latencies in the Vitis DSP library's benchmarks
  dram:
    columns: [2, 3, 6, 7, 14, 15, 22, 23, 30, 31, 34, 35]  # documented: mlir-aie
    bandwidth: 25.6 GB/s       # assumed: one 64-bit DDR4-3200 channel, shared by reads and writes
    burst: 1 kB                # assumed
    prefetch: true             # assumed: a channel keeps reads outstanding across its queued tasks
    read_latency: 340          # assumed: as mlir-aie measured on the VCK190, which has the same network on chip
    write_latency: 171         # assumed: as xdna-emu measured on NPU1

locks:
  max_value: 63                # documented: AM020 ch. 2
  binary: false                # documented: AM020 ch. 2
  core_interval: 4             # documented: llvm-aie, AIE2Schedule.td
  core_stall: 1                # measured: xdna-emu
  core_latency: 1              # assumed
  dma_interval: 3              # fitted: with the gap below, the 4 cycles a block of the DSP library's port-bound rows
  dma_latency: 7               # fitted: with the gap below, half the 16 cycles that two hand-overs take in tutorial 13

dma:
  word: 4 B                    # documented: AM025
  descriptor_gap: 1            # measured: xdna-emu
  input_words: 15              # measured: xdna-emu

stream:                        # documented: AM020 ch. 2
  width: 4 B
  hop_latency: 4
  hop_beats: 8
  local_latency: 3
  local_beats: 6
  packet_ids: 32
  packet_rules: 4              # documented: aie-rt
  arbitration: 1               # assumed

cascade:
  directions: [south, east]    # documented: AM020 ch. 2
  beats: 4                     # documented: AM020 ch. 2
  latency: 1                   # assumed

host:
  task_queue: 4                # documented: AM020 ch. 5
  command_cycles: 1            # assumed: a host that keeps up
  rtp_latency: 32              # assumed
