# The NPU of Ryzen AI "Phoenix" and "Hawk Point" (XDNA): the tiles of `aie`, in a small array that DRAM feeds.
# Every value is marked documented, measured, inferred, fitted or assumed; a mark covers what is nested under it.
#   mlir-aie: Xilinx/mlir-aie, AIETargetModel.h
#   xdna-emu: FIM43-Redeye/xdna-emu, measurements on this device
#   ignite-xdna: jdominick05/ignite-xdna, docs/SILICON.md, likewise
format: 1
name: npu1
extends: aie.yaml

clock: 1028 MHz                # measured: xdna-emu; it varies with the processor and its power mode
columns: 4                     # documented: mlir-aie; a fifth has no interface tile

compute:
  rows: 4                      # documented: mlir-aie

memory_tile:
  rows: 1                      # documented: mlir-aie

interface:
  default: dram
  plio: null
  dram:
    columns: [0, 1, 2, 3]      # documented: mlir-aie
    bandwidth: 56 GB/s         # measured: ignite-xdna, reads and writes together; reads alone reach 48
    read_latency: 747          # measured: xdna-emu, the intercept of a sweep of lengths
    write_latency: 171         # measured: likewise

host:
  command_cycles: 2876         # measured: xdna-emu, from the start of one task to that of the next
  descriptor_cycles: 203       # measured: xdna-emu, a block write of 8 words
  load_bytes_per_cycle: 32 / 203  # inferred: by such block writes

core:
  control:
    port_setup: 2              # assumed: MLIR-AIE unrolls the choice of buffer, and only passes its address
