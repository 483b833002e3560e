# The first-generation AI Engine array of AMD's VC1902, as on the VCK190 board.
# Every value is marked documented, measured, inferred, fitted or assumed; a mark covers what is nested under it.
#   AM020:       AMD's AIE-ML architecture manual, whose appendix compares the generations
#   aie-rt:      Xilinx/aie-rt, the register tables
#   mlir-aie:    Xilinx/mlir-aie, AIETargetModel.h, and the microbenchmarks that it ran on this board
#   DSP library: Xilinx/Vitis_Libraries, the benchmarks of the DSP library
format: 1
name: aie1
extends: parts/aie1-core.yaml
measured_as: aie1

clock: 1.25 GHz                # documented: DSP library; slower grades run at 1 GHz
columns: 50                    # documented: mlir-aie

compute:
  rows: 8                      # documented: mlir-aie
  memory: 32 kB                # documented: AM020
  bank_pair: 8 kB              # documented: AM020
  alignment: 32 B              # assumed: as AIE-ML
  stack: 1 kB                  # documented: mlir-aie's core operation
  reach: [south, west, north]  # documented: AM020, in odd rows
  mirrored_rows: true          # documented: AM020
  startup: 52                  # measured: mlir-aie, with the toolchain's start-up code
  dma_conflict: {access: 16 B, core_loses: 0.1}   # assumed: as AIE-ML
  locks: 16                    # documented: AM020
  streams_in: 2                # documented: AM020
  streams_out: 2               # documented: AM020
  margin_copy: {setup: 12, bytes_per_cycle: 32}   # assumed: as AIE-ML
  dma:                         # documented: aie-rt
    mm2s: 2
    s2mm: 2
    descriptors: 16
    dimensions: 2
    length: 8192
    step: 8192
    wrap: 256
    iterations: 1
    repeats: 1
  switch: {north: 6, south: 4, east: 4, west: 4}  # documented: mlir-aie

interface:
  default: plio
  locks: 16                    # documented: aie-rt
  dma:                         # documented: aie-rt; an address only counts up
    mm2s: 2
    s2mm: 2
    descriptors: 16
    dimensions: 1
    length: 2**30 - 1
    step: 1
    wrap: 2**30 - 1
    alignment: 16 B
    iterations: 1
    repeats: 1
  switch: {north: 6, south: 0, east: 4, west: 4}  # documented: mlir-aie
  plio:
    columns:                   # assumed
      [6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21, 22, 23, 24, 25,
       26, 27, 28, 29, 30, 31, 32, 33, 34, 35, 36, 37, 38, 39, 40, 41, 42, 43, 44]
    inputs: 8                  # documented: AM020 appendix A
    outputs: 6                 # documented: likewise
    width: 64                  # documented: likewise
    bits: [32, 64, 128]        # documented: likewise
    default_bits: 64           # assumed: a full-rate port, as in the DSP library
    default_clock: 625 MHz     # assumed: likewise
    crossing_latency: 8        # assumed: as AIE-ML
    crossing_words: 16         # assumed: as AIE-ML
    output_latency: 72         # fitted: latencies in the DSP library
  dram:
    columns: [2, 3, 6, 7, 10, 11, 18, 19, 26, 27, 34, 35, 42, 43, 46, 47]  # documented: mlir-aie
    bandwidth: 15.6 GB/s       # measured: mlir-aie, sixteen transfers at once
    burst: 1 kB                # assumed
    prefetch: true             # assumed: as AIE-ML
    read_latency: 340          # measured: mlir-aie, what one transfer takes beyond its words
    write_latency: 171         # assumed: as NPU1

locks:
  binary: true                 # documented: AM020
  max_value: 1                 # documented: AM020
  core_interval: 5             # measured: mlir-aie
  core_stall: 5                # measured: mlir-aie
  core_latency: 1              # assumed
  dma_interval: 3              # fitted: the 4 cycles a block of the DSP library's port-bound rows
  dma_latency: 7               # assumed: as AIE-ML

dma:
  word: 4 B                    # documented: aie-rt
  descriptor_gap: 1            # assumed: as AIE-ML
  input_words: 15              # assumed: as AIE-ML

stream:                        # assumed, unless marked: as AIE-ML
  width: 4 B
  hop_latency: 2               # measured: mlir-aie
  hop_beats: 8
  local_latency: 3
  local_beats: 6
  packet_ids: 32
  packet_rules: 4              # documented: aie-rt
  arbitration: 1

cascade:
  directions: [east]           # documented: AM020, in odd rows
  beats: 4                     # assumed: as AIE-ML
  latency: 1                   # assumed

host:                          # assumed: as AIE-ML
  task_queue: 4
  command_cycles: 1
  rtp_latency: 32
