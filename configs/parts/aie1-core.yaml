# The first-generation AI Engine core. parts/aie-ml-core.yaml explains the keys.
# Every value is marked documented, measured, inferred, fitted or assumed; a mark covers what is nested under it.
#   AM020:   AMD's AIE-ML architecture manual, whose appendix compares the generations
#   UG1079:  AMD's AI Engine kernel and graph programming guide
#   aie_api: Xilinx/aie_api
#   llvm-aie: Xilinx/llvm-aie, AIESchedule.td, which marks some of its own latencies as doubtful
# An accumulator's lane sums in 48 or 80 bits. Its type is called acc64, and widths and registers count it as 64.
core:
  architecture: aie1         # documented: aie_api
  program_memory: 16 kB      # documented: UG1079
  cascade_bits: 512          # documented: AM020, eight lanes
  stream_bits: 32            # documented: AM020
  wide_stream_bits: 128      # documented: UG1079, once in four cycles
  vector_bits: 512           # documented: UG1079
  access_bits: 256           # documented: UG1079
  short_access_bits: 128     # documented: UG1079
  widest_alignment_bits: 128 # documented: aie_api detail/ld_st.hpp
  lookup_lanes: 1            # inferred: there is no parallel lookup
  operand_select_bits: 1024  # documented: UG1079, the start and offsets of each multiply
  butterfly: true            # documented: aie_api detail/aie1/fft_dit_acc80.hpp
  pre_adder: true            # documented: aie_api detail/aie1/sliding_mul_sym_acc48.hpp
  slots: [load_a, load_b, store, alu, move_a, move_b, multiplier]  # documented: UG1079
  bundle_bits: {least: 16, most: 128}                              # assumed: as AIE-ML

  registers:                 # documented: UG1079
    scalar: 16
    vector: 8
    accumulator: 16

  scheduling: auto           # assumed
  toolchain: chess           # documented: UG1079
  intervals: {}              # documented: a user's own
  control:                   # assumed, unless marked: as AIE-ML
    delay_slots: 5
    loop_setup: 3
    pointers: 8
    pointer_setup: 4
    loop_distance: 7
    loop_dimensions: 3
    port_setup: 13           # fitted: the shortest kernels of the DSP library

  # Vector arithmetic goes through the multiplier's slot (UG1079).
  instructions:              # assumed, unless marked: AIE-ML's latencies
    scalar: {slots: alu, latency: 1}
    scalar_multiply: {slots: alu, latency: 3}                                  # documented: llvm-aie
    immediate: {slots: [alu, move_a, move_b], latency: 1}
    address: {slots: [move_a, move_b], latency: 1}
    jump: {slots: alu, latency: 1}
    load: {slots: [load_b, load_a], latency: 7, memory: 5}
    load_scalar: {slots: [load_b, load_a], latency: 8, memory: 5}              # documented: llvm-aie
    load_accumulator: {slots: [load_b, load_a], latency: 7, memory: 5}
    load_widen: {slots: [load_b, load_a], latency: 9, memory: 5}
    lookup: {slots: [load_b, load_a], latency: 7, memory: 5}
    store: {slots: store, latency: 1, memory: 5}
    store_narrow: {slots: store, latency: 1, memory: 7}
    store_subword: {slots: store, latency: 1, memory: 5, blocks: 7}
    vector: {slots: multiplier, latency: 2, bits: 512}                         # documented: llvm-aie, compare and select
    shuffle: {slots: [move_a, move_b], latency: 2, chained: 1, bits: 512}
    move: {slots: [move_a, move_b], latency: 2, chained: 1, bits: 512}
    xor: {slots: multiplier, latency: 3, bits: 512}
    compare_float32: {slots: multiplier, latency: 4, bits: 256}
    widen: {slots: [move_a, move_b], latency: 3, bits: 1024}
    narrow: {slots: [move_a, move_b], latency: 3, bits: 1024}                  # documented: llvm-aie; a move, unless it stores
    mac: {slots: multiplier, latency: 6, chained: 1}                           # documented: llvm-aie; chained: UG1079
    mac_float: {slots: multiplier, latency: 6, chained: 2}                     # chained documented: UG1079
    accumulate: {slots: multiplier, latency: 5, chained: 1, bits: 1024}
    accumulate_float: {slots: multiplier, latency: 6, chained: 2, bits: 256}
    clear: {slots: [multiplier, move_a, move_b], latency: 2, bits: 1024}
    get: {slots: [move_a, move_b], latency: 1}                                 # documented: llvm-aie
    put: {slots: [move_a, move_b], latency: 1}
    set_mode: {slots: [move_a, move_b], latency: 1}
    convert: {slots: multiplier, latency: 3, bits: 256, repeat: 4}
    # The scalar unit has roots, inverses and conversions of floats, and no other float arithmetic (UG1079).
    scalar_divide: {slots: alu, latency: 120, routine: true}
    float_add: {slots: alu, latency: 60, routine: true}
    float_multiply: {slots: alu, latency: 80, routine: true}
    float_divide: {slots: alu, latency: 160, routine: true}
    float_sqrt: {slots: alu, latency: 4}
    float_inverse: {slots: alu, latency: 4}
    float_inverse_sqrt: {slots: alu, latency: 4}
    float_compare: {slots: alu, latency: 20, routine: true}
    float_convert: {slots: alu, latency: 4}
    float_function: {slots: alu, latency: 1000, routine: true}

  conversions:               # documented: UG1079
    acc64: [8, 16, 32]
    cacc64: [16, 32]

  accumulator_bits: [48, 80]  # documented: UG1079; a pair below takes the one that aie_api gives it by default
  missing_roundings: [symmetric_floor, symmetric_ceil]  # documented: aie_api; they came with AIE-ML

  multiplier:                # documented: the rates in UG1079, the matrix shapes in aie_api
    int8_int8:
      matrix: {2x8x8: acc64, 4x8x4: acc64}
      elementwise: {16x2: acc64}
      sliding: {16x8: acc64}
    int16_int8:
      matrix: {4x4x4: acc64}
      elementwise: {16x2: acc64}
      sliding: {16x4: acc64}
    int16_int16:
      matrix_passes: 2
      matrix: {4x4x4: acc64, 2x4x8: acc64}
      elementwise: {16x2: acc64}
      sliding: {16x2: acc64}
    int16_int32:
      matrix: {4x2x2: acc64}
      sliding: {8x2: acc64}
    int32_int16:
      matrix_passes: 2
      matrix: {4x4x2: acc64}
      elementwise: {8x2: acc64}
      sliding: {8x2: acc64}
    int32_int32:
      accumulator_bits: 80
      matrix_passes: 4
      matrix: {4x4x2: acc64}
      elementwise: {8x1: acc64}
      sliding: {8x1: acc64}
    cint16_cint16:
      matrix_passes: 4
      matrix: {4x4x2: cacc64}
      elementwise: {4x2: cacc64}
      sliding: {4x2: cacc64}
    cint16_cint32:
      matrix_passes: 2
      matrix: {2x2x2: cacc64}
      sliding: {4x1: cacc64}
    cint16_int16:
      matrix_passes: 2
      matrix: {4x4x2: cacc64}
      elementwise: {8x2: cacc64}
      sliding: {8x2: cacc64, 4x4: cacc64}
    int16_cint16:
      matrix: {4x2x2: cacc64}
      sliding: {8x2: cacc64, 4x4: cacc64}
    cint16_int32:
      matrix_passes: 4
      matrix: {4x4x2: cacc64}
      elementwise: {4x2: cacc64}
      sliding: {4x2: cacc64}
    cint32_int16:
      matrix_passes: 2
      matrix: {2x4x2: cacc64}
      elementwise: {4x2: cacc64}
      sliding: {4x2: cacc64}
    cint32_int32:
      accumulator_bits: 80
      matrix_passes: 2
      matrix: {2x2x2: cacc64}
      elementwise: {4x1: cacc64}
      sliding: {4x1: cacc64}
    cint32_cint16:
      elementwise: {4x1: cacc64}
      sliding: {4x1: cacc64}
    cint32_cint32:
      accumulator_bits: 80
      passes: 2
      elementwise: {4x1: cacc64}
    int16_cint32:
      matrix_passes: 2
      matrix: {2x4x2: cacc64}
    int32_cint16:
      matrix_passes: 4
      matrix: {4x4x2: cacc64}
    int32_cint32:
      accumulator_bits: 80
      matrix_passes: 2
      matrix: {2x2x2: cacc64}
    float32_cfloat:
      matrix_passes: 4
      matrix: {2x4x2: caccfloat}
    float32_float32:
      matrix_passes: 2
      matrix: {4x2x2: accfloat, 2x2x4: accfloat}
      elementwise: {8x1: accfloat}
      sliding: {8x1: accfloat}
    cfloat_float32:
      matrix_passes: 4
      matrix: {2x4x2: caccfloat}
      elementwise: {4x1: caccfloat}
      sliding: {4x1: caccfloat}
    cfloat_cfloat:
      passes: 2
      matrix_passes: 8
      matrix: {4x2x2: caccfloat}
      elementwise: {4x1: caccfloat}
      sliding: {4x1: caccfloat}
