# The AIE-ML (AIE2) core, for machines to extend. docs/kernel-language.md says how the scheduler reads it.
# Every value is marked documented, measured, inferred, fitted or assumed; a mark covers what is nested under it.
#   AM020:    AMD's architecture manual
#   UG1603:   AMD's AIE-ML kernel and graph programming guide
#   llvm-aie: Xilinx/llvm-aie, AIE2Schedule.td and the schedules that its tests pin
#   aie_api:  Xilinx/aie_api
#   xdna-emu: FIM43-Redeye/xdna-emu, measurements on Ryzen AI NPU1, which has the same core
core:
  architecture: aie2         # documented: aie_api
  program_memory: 16 kB      # documented: AM020 ch. 2
  cascade_bits: 512          # documented: AM020 ch. 2
  stream_bits: 32            # documented: AM020 ch. 2
  vector_bits: 512           # documented: AM020 ch. 4
  access_bits: 256           # documented: AM020 ch. 4, one aligned load or store
  short_access_bits: 128     # assumed: one bank's width
  lookup_lanes: 4            # assumed: table entries that one load fetches
  second_accumulator: true   # documented: aie_api detail/aie2/fft_dit_radix4.hpp
  slots: [load_a, load_b, store, alu, move, multiplier]  # documented: AM020 ch. 4
  bundle_bits: {least: 16, most: 128}                    # documented: AM020 ch. 4

  registers:                 # documented: AM020 ch. 4; the wide files count in units of access_bits
    scalar: 32
    vector: 24
    accumulator: 36

  scheduling: auto           # assumed: C++ as the toolchain builds it, and the rest as a good compiler would
  toolchain: chess           # documented: UG1603
  intervals: {}              # documented: a user's own, such as {"mm.cc:120": 32}, from the compiler's log
  control:
    delay_slots: 5           # documented: xdna-emu, for jump, call and return
    loop_setup: 3            # inferred: llvm-aie, a write each to the start, end and count registers
    loop_distance: 7         # documented: llvm-aie, bundles from that set-up to the loop's end
    loop_dimensions: 3       # assumed: nested loops that 3-D addressing folds into one hardware loop
    port_setup: 7            # fitted: the Vitis DSP library's shortest kernels; cycles to choose a port's buffer and pass its address
    pointers: 8              # documented: AM020 ch. 4
    pointer_setup: 4         # fitted: that library's FFTs, and Peano's matrix kernels; cycles to aim each pointer of a later loop

  # latency: cycles to the result.  chained: the same, into an instruction of the same slot.
  # memory: the cycle in which it reaches a bank.  blocks: cycles in which no other access may issue.
  # bits: the widest value that one instruction handles.  repeat: instructions in a row that it takes.
  # late: cycles after issue at which it reads an accumulator.  holds: other slots that it keeps busy.
  # routine: it is a call to the compiler's library, which takes `latency` cycles; a loop with one is not pipelined.
  instructions:
    scalar: {slots: alu, latency: 1}                                     # documented: llvm-aie
    scalar_multiply: {slots: alu, latency: 2}                            # documented: llvm-aie
    immediate: {slots: [alu, move], latency: 1}                          # assumed
    address: {slots: move, latency: 1}                                   # assumed: a scalar to an offset register
    jump: {slots: alu, latency: 1}                                       # assumed
    load: {slots: [load_b, load_a], latency: 7, memory: 5}               # documented: llvm-aie; memory as for stores
    load_scalar: {slots: load_a, latency: 7, memory: 5}                  # documented: llvm-aie, AM020 ch. 4
    load_accumulator: {slots: load_a, latency: 7, memory: 5}             # documented: llvm-aie; the slot is assumed
    load_widen: {slots: load_a, latency: 9, memory: 5}                   # documented: llvm-aie; the slot is assumed
    load_widen_float: {slots: load_a, latency: 7, memory: 5}             # documented: llvm-aie
    load_unpack: {slots: load_b, latency: 7, memory: 5}                  # documented: llvm-aie; widens 4 or 8 bits
    lookup: {slots: load_b, holds: load_a, latency: 7, memory: 5}        # documented: llvm-aie
    store: {slots: store, latency: 1, memory: 5}                         # documented: llvm-aie
    store_narrow: {slots: store, latency: 1, memory: 7}                  # documented: llvm-aie
    store_subword: {slots: store, latency: 1, memory: 5, blocks: 7}      # documented: llvm-aie
    vector: {slots: move, latency: 2, chained: 1, bits: 512}             # documented: llvm-aie
    shuffle: {slots: move, latency: 2, chained: 1, bits: 512}            # documented: llvm-aie
    move: {slots: move, latency: 2, chained: 1, bits: 512}               # assumed: as a shuffle
    xor: {slots: move, latency: 2, chained: 1, bits: 512, repeat: 5}     # inferred: llvm-aie builds it from five
    compare_float32: {slots: move, latency: 2, chained: 1, bits: 512, repeat: 3}  # assumed: by integer operations
    widen: {slots: move, latency: 3, bits: 1024}                         # documented: llvm-aie
    widen_float: {slots: move, latency: 2, bits: 512}                    # assumed: as narrow_float
    narrow: {slots: store, latency: 4, bits: 1024}                       # documented: llvm-aie
    narrow_float: {slots: store, latency: 2, bits: 512}                  # documented: llvm-aie
    mac: {slots: multiplier, latency: 5, chained: 2, late: 2}            # documented: llvm-aie; chained measured: xdna-emu
    mac_float: {slots: multiplier, latency: 6, chained: 4, late: 2}      # documented: llvm-aie; chained measured: xdna-emu
    accumulate: {slots: multiplier, latency: 5, chained: 2, late: 2, bits: 1024}  # documented: llvm-aie
    accumulate_float: {slots: multiplier, latency: 6, chained: 4, late: 2, bits: 512}  # documented: llvm-aie
    clear: {slots: multiplier, latency: 5, chained: 2, bits: 1024}       # documented: llvm-aie
    clear_float: {slots: multiplier, latency: 6, chained: 4, bits: 512}  # documented: llvm-aie
    get: {slots: load_a, latency: 7}                                     # documented: llvm-aie; the slot is assumed
    put: {slots: store, latency: 1}                                      # assumed
    set_mode: {slots: move, latency: 1}                                  # assumed: a move to a control register
    convert: {slots: move, latency: 2, chained: 1, bits: 512, repeat: 8}  # assumed: between integers and floats, by parts
    # The scalar unit has no floats and no divider, only a step that gives one bit of a quotient (llvm-aie).
    scalar_divide: {slots: alu, latency: 45, routine: true}              # assumed: 32 steps, and the signs
    float_add: {slots: move, latency: 2, repeat: 6}                      # assumed: to an accumulator's lane and back
    float_multiply: {slots: alu, latency: 80, routine: true}             # assumed
    float_divide: {slots: alu, latency: 160, routine: true}              # assumed
    float_sqrt: {slots: alu, latency: 240, routine: true}                # assumed
    float_inverse: {slots: alu, latency: 160, routine: true}             # assumed: as float_divide
    float_inverse_sqrt: {slots: alu, latency: 400, routine: true}        # assumed: a root, then a quotient
    float_compare: {slots: alu, latency: 20, routine: true}              # assumed
    float_convert: {slots: alu, latency: 30, routine: true}              # assumed
    fixed_convert: {slots: move, latency: 2, repeat: 11}                 # inferred: aie_api's to_float of a scalar, in a vector's lane
    float_function: {slots: alu, latency: 1000, routine: true}           # assumed: exp, log, sin and the like

  conversions:               # documented: AM020 ch. 4; element widths that an accumulator narrows to in one step
    acc32: [8, 16]
    acc64: [16, 32]
    cacc64: [16, 32]

  # What one instruction multiplies, and into which accumulator. Either integer may be unsigned.
  # matrix: rows x inner x columns.  elementwise: lanes x products added in each.  sliding: lanes x taps.
  # passes: instructions that a product takes.  shuffles: those that each register of its two factors takes first.
  # split: the pieces into which each factor is then shuffled, one shuffle each, for the passes to take in turn.
  multiplier:                # documented: AM020 ch. 4, aie_api
    int8_int4:
      matrix: {4x16x8: acc32}
      elementwise: {32x2: acc32}                # inferred: as int8
    int8_int8:
      matrix: {4x8x8: acc32}
      elementwise: {32x2: acc32}
      sliding: {32x8: acc32}                    # assumed: at the pair's peak rate
    int16_int8:
      matrix: {4x4x8: acc32, 4x8x4: acc64, 2x8x8: acc64}
      elementwise: {32x1: acc32, 16x2: acc64}   # inferred: as int16
    int16_int16:
      matrix: {4x2x8: acc32, 4x4x4: acc64, 2x4x8: acc64}
      elementwise: {32x1: acc32, 16x2: acc64}
      sliding: {16x4: acc64}                    # assumed: at the pair's peak rate
    int16_int32:                                # inferred: aie_api detail/aie2/emulated_mul_intrinsics.hpp; by halves of int32
      passes: 2
      shuffles: {matrix: [0, 2], sliding: [0, 2]}
      matrix: {4x4x4: acc64}
      sliding: {16x4: acc64}
    int32_int16:
      sliding_passes: 2                         # inferred: likewise, for the sliding form
      shuffles: {sliding: [1, 1]}
      matrix: {4x2x4: acc64}
      elementwise: {16x2: acc64}
      sliding: {16x4: acc64}
      matrix_passes: 1
      passes: 2                                 # inferred: as aie_api detail/aie2p/emulated_mul_intrinsics.hpp; AM020 has only the matrix
      split: {elementwise: [2, 0]}              # inferred: likewise
    int32_int32:
      halved: true                              # fitted: the DSP library's int32 matrices; splitting only one factor fits them worse
      matrix_passes: 2
      passes: 4                                 # documented: mlir-aie AIEVecToLLVM.cpp; the products of 16-bit halves
      split: {elementwise: [2, 2]}              # documented: likewise
      sliding_passes: 4                         # inferred: aie_api detail/aie2/emulated_mul_intrinsics.hpp
      matrix: {4x2x4: acc64}
      elementwise: {16x2: acc64}
      sliding: {16x4: acc64}
    cint16_int16:                               # inferred: aie_api detail/aie2/sliding_mul_acc64.hpp, for this and the next four
      passes: 2
      shuffles: {matrix: [2, 0], sliding: [1, 1]}
      matrix: {4x4x4: cacc64}                   # inferred: its mmul, which also takes the two parts apart
      sliding: {16x4: cacc64}
    cint16_int32:
      passes: 4
      shuffles: {sliding: [1, 2]}
      sliding: {16x4: cacc64}
    cint32_int16:                               # half the lanes of each multiply go unused
      passes: 4
      shuffles: {sliding: [3, 1]}
      sliding: {8x4: cacc64}
    cint32_int32:
      passes: 8
      shuffles: {sliding: [3, 2]}
      sliding: {8x4: cacc64}
    cint16_cint16:
      sliding_passes: 4
      shuffles: {sliding: [1, 3]}
      sliding: {16x4: cacc64}
      elementwise: {8x2: cacc64}
    cint32_cint16:
      elementwise: {8x1: cacc64}
    cint32_cint32:                              # assumed: two cint32 x cint16 instructions
      passes: 2
      elementwise: {8x1: cacc64}
    bfloat16_bfloat16:
      matrix: {4x8x4: accfloat}
      elementwise: {16x2: accfloat}

  float32_products:          # documented: UG1603; bfloat16 products that stand for one of float32
    low: 3
    fast: 6
    safe: 9
  float32_accuracy: fast     # documented: Vitis defines AIE2_FP32_EMULATION_ACCURACY_FAST for C++
