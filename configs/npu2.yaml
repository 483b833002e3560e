# The NPU of Ryzen AI "Strix" and "Krackan" (XDNA 2): twice the columns of `npu1`, with AIE2P cores.
# Every value is marked documented, measured, inferred, fitted or assumed; a mark covers what is nested under it.
# What is left out is assumed to be as in `npu1`.
#   AM027:    AMD's architecture manual for the related AIE-ML v2
#   aie_api:  Xilinx/aie_api
#   mlir-aie: Xilinx/mlir-aie, AIETargetModel.h
#   llvm-aie: Xilinx/llvm-aie, AIE2PGenSchedule.td
#   artlite:  artlite-project/artlite, measurements on Strix Halo
#   the probe: the same project's measurements of DRAM and launches, on three chips
format: 1
name: npu2
extends: npu1.yaml
chip: Any NPU2 on Linux, at the top clock, with DRAM at about 57 GB/s
measured_as: npu2

clock: 1.8 GHz                 # documented: Linux's amdxdna driver, the highest power level
columns: 8                     # documented: mlir-aie

compute:
  alignment: 64 B              # documented: aie_api detail/ld_st.hpp

interface:
  dram:
    columns: [0, 1, 2, 3, 4, 5, 6, 7]  # documented: mlir-aie
    bandwidth: 76.1 GB/s       # measured: the probe, on Strix Halo; reads and writes together
    read_bandwidth: 56.8 GB/s  # measured: likewise
    write_bandwidth: 57.6 GB/s # measured: likewise
    read_efficiency: 0.98      # measured: the probe, on Krackan
    read_latency: 747          # assumed: between the cycles that `npu1` takes, and the same time at this clock

stream:
  width: 8 B                   # measured: the probe, and mlir-aie's nightly runs

host:
  command_cycles: 414          # measured: artlite, 0.08 us for a descriptor and 0.15 us for its push
  descriptor_cycles: 144       # measured: artlite
  token_cycles: 540            # measured: artlite, 0.3 us
  load_bytes_per_cycle: 1024 / 2700  # measured: artlite, 1.5 us for a kilobyte of block writes
  launch_time: 85 us           # fitted: mlir-aie's nightly runs on Krackan, from Python; the probe takes 56 us
  reset_time: 40 us            # measured: artlite
  reload_time: 85 us           # measured: artlite, 80 to 90 us by control packets

core:
  architecture: aie2p          # documented: aie_api
  access_bits: 512             # inferred: AM027
  short_access_bits: 256       # inferred: AM027, one bank's width
  narrowest_alignment_bits: 128  # documented: aie_api detail/ld_st.hpp
  registers:                   # inferred: aie_api, 12 x 512 bits and 5 x 2,048 bits
    vector: 12
    accumulator: 20
  instructions:                # inferred: an accumulator is twice as wide
    widen: {bits: 2048}
    narrow: {bits: 2048}
    widen_float: {bits: 1024}
    narrow_float: {bits: 1024}
    mac: {latency: 6, late: 3}                          # documented: llvm-aie
    mac_float: {chained: 3, late: 3}                    # documented: llvm-aie
    accumulate: {latency: 6, late: 3, bits: 2048}       # documented: llvm-aie
    accumulate_float: {chained: 3, late: 3, bits: 2048} # documented: llvm-aie
    clear: {latency: 6, bits: 2048}                     # documented: llvm-aie
    clear_float: {chained: 3, bits: 2048}               # inferred: as mac_float
    store_narrow_float: {slots: store, latency: 1, memory: 5}  # fitted: mlir-aie's elementwise kernels
    narrow_blocks: {slots: store, latency: 4, bits: 2048}  # documented: llvm-aie; to bfp16
    exp2: {slots: move, latency: 2, bits: 512}          # documented: llvm-aie; 16 lanes, from an accumulator
    tanh: {slots: move, latency: 2, bits: 512}          # documented: likewise
    bfloat16_multiply: {slots: move, latency: 2, repeat: 3}  # inferred: llvm-aie multiplies two scalars in a vector
    fixed_convert: {slots: alu, latency: 4, repeat: 1}  # assumed; aie_api has one instruction
    float_sqrt: {latency: 4, routine: false}          # inferred: llvm-aie has one instruction, as for the next two
    float_inverse: {latency: 4, routine: false}       # documented: llvm-aie
    float_inverse_sqrt: {latency: 4, routine: false}  # documented: llvm-aie
  float32_added_apart: safe    # documented: llvm-aie aie2p_vmult.h
  multiplier:                  # documented: aie_api. The shapes of `npu1` remain, for kernels written for it.
    int8_int8:
      matrix: {8x8x8: acc32}
      elementwise: {64x2: acc32}
      sliding: {64x8: acc32}                    # assumed: at the pair's peak rate
    int16_int8:
      matrix: {8x4x8: acc32, 4x8x8: acc64}
      elementwise: {64x1: acc32, 32x2: acc64}
    int16_int16:
      matrix: {8x2x8: acc32, 4x4x8: acc64}
      elementwise: {64x1: acc32, 32x2: acc64}
      sliding: {32x4: acc64}                    # assumed: at the pair's peak rate
    int32_int16:
      matrix: {4x2x8: acc64}
      elementwise: {32x2: acc64}
    int32_int32:
      split: {matrix: [0, 2]}
      matrix: {4x2x8: acc64}
      elementwise: {32x2: acc64}
    cint16_cint16:
      elementwise: {16x2: cacc64}               # inferred: twice the lanes
    cint32_cint16:
      elementwise: {16x1: cacc64}               # inferred: twice the lanes
    cint32_cint32:
      elementwise: {16x1: cacc64}               # inferred: twice the lanes
    bfp16_bfp16:
      matrix: {8x8x8: accfloat}
    bfloat16_bfloat16:
      matrix_passes: 8                          # documented: aie_api, a chain of 32-lane products
      shuffles: {matrix: [1, 0]}                # documented: aie_api transposes `a`
      split: {matrix: [8, 8]}                   # documented: aie_api; llvm-aie extracts, broadcasts and shuffles a piece in one
      matrix: {4x8x4: null, 4x8x8: accfloat}
      elementwise: {16x2: null, 64x1: accfloat}
