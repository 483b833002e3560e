# Synaptics' Torq NPU, as in the SL2610. docs/torq.md explains each key.
# Every value is marked documented, inferred or assumed; a mark covers what is nested under it.
# The sources are files of synaptics-torq/torq-compiler at e92ae15. Nothing here was measured.
format: 1
name: torq
kind: torq

clock: 800 MHz                 # documented: ProfilingPass.cpp assumes it; the silicon's is not public
slices: 2                      # documented: TorqHw.cpp

slice:
  iram: {size: 288 B, row: 72 B, bus: 72 B}  # documented: TorqHWInfo.h, torq_api.h
  wram: {size: 36 B, row: 1 B, bus: 32 B}    # documented, as above; the row is assumed
  bram: {size: 32 B, row: 4 B, bus: 32 B}    # documented, as above; the row is assumed
  pram:
    partials: 256              # documented: TorqHWInfo.h
    banks: 2                   # documented: TorqHWInfo.h; that they alternate is inferred
  alu:
    latency: 1                 # assumed
    accumulations: 65536       # documented: torq_api.c
    weight_bytes: 32 B         # documented: Kernel.cpp
    products:                  # documented: Kernel.cpp; data, then weight
      int8_int8: {lanes: 64, results: 16, outer: [[64, 4], [32, 8], [16, 16]]}
      int8_int16: {lanes: 32, results: 8}
      int16_int8: {lanes: 32, results: 8}
      int16_int16: {lanes: 16, results: 4}
      int32_int8: {lanes: 16, results: 4}
      bfloat16_bfloat16: {lanes: 32, results: 8, outer: [[32, 4], [16, 8]]}
  activation:
    latency: 1                 # assumed
    partials: 16               # documented: TorqHWInfo.h
    bias_pairs: 4              # documented: Kernel.cpp
    store_bus: 64 B            # documented: torq_api.h
    store_queue: 2             # assumed
  ndl:                         # documented: torq_api.c, Kernel.cpp
    dimensions: 15
    levels: 2
    strided: {CEDR: 4, CEWR: 36, ACPR: 16}
    widths: {CEDR: [8, 16, 32, 64], ACPR: [2, 4, 8, 16], ACBR: [1, 4, 8, 16]}
    strides: {CEDR: [1, 2, 4], ACPR: [16, 32, 64, 128, 256]}

lram:
  size: 512 kB                 # documented: TorqHw.cpp
  bank_width: 8 B              # documented: Kernel.cpp, for the bias bus only
  banks: 32                    # assumed
  ports: 2                     # assumed: the least that feeds data and weights in every cycle
  latency: 2                   # assumed

dma:
  bytes_per_cycle: 8 * 0.65 * 16 / 17.5  # documented: ProfilingPass.cpp, at the default burst size
  dimensions: 4                # documented: torq_api.h
  latency: 0                   # assumed: the vendor's estimate has none

sequencer:
  start_cycles: 1              # documented: ProfilingPass.cpp
  uploads_constants: true      # documented: the compiler's estimate of a layer counts the DMA of its weights
