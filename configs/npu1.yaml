# The NPU of Ryzen AI "Phoenix" and "Hawk Point" (XDNA): the tiles of `aie`, in a small array that DRAM feeds.
# Every value is marked documented, measured, inferred, fitted or assumed; a mark covers what is nested under it.
#   mlir-aie: Xilinx/mlir-aie, AIETargetModel.h
#   xdna-emu: FIM43-Redeye/xdna-emu, measurements on this device
#   ignite-xdna: jdominick05/ignite-xdna, docs/SILICON.md, likewise
format: 1
name: npu1
extends: aie.yaml
chip: Phoenix on Linux, or in Windows' balanced power mode
measured_as: npu1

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
    bandwidth: 56 GB/s         # measured: ignite-xdna, reads and writes together
    read_bandwidth: 47.6 GB/s  # measured: ignite-xdna, on eight channels
    write_bandwidth: 47.6 GB/s # assumed: as reads
    read_efficiency: 0.92      # fitted: xdna-emu's sweep of lengths, and IRON's matrix-vector product
    read_latency: 510          # fitted: the intercept of that sweep, at that efficiency
    write_latency: 171         # measured: xdna-emu, the intercept of its writes

host:
  command_cycles: 2876         # measured: xdna-emu, from the start of one task to that of the next
  write_cycles: 100            # measured: xdna-emu
  descriptor_cycles: 203       # measured: xdna-emu, a block write of 8 words
  token_cycles: 0              # assumed: a part of `command_cycles`
  load_bytes_per_cycle: 32 / 203  # inferred: by such block writes
  launch_time: 140 us          # fitted: mlir-aie's nightly runs, from Python; a run list takes a third of that
  reset_time: 40 us            # assumed: as `npu2`
  reload_time: 85 us           # assumed: as artlite-project/artlite measured on `npu2`, 80 to 90 us by control packets

core:
  toolchain: peano             # documented: mlir-aie's default
  float32_accuracy: safe       # documented: llvm-aie aiev2_aie_api_compat.h, where no macro chooses another
  instructions:                # inferred: compiler-rt's routines as `peano` schedules them, with their calls to __muldi3
    float_multiply: {latency: 125}
    float_divide: {latency: 320}
    float_inverse: {latency: 320}
    float_compare: {latency: 30}
    float_convert: {latency: 37}
  control:
    port_setup: 2              # assumed: MLIR-AIE unrolls the choice of buffer, and only passes its address
