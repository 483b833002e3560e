# A made-up array, to copy and change: fewer tiles than `aie`, with wider streams and a larger multiplier.
# No such device exists, so every value here is assumed. What is left out is as in `aie`.
# docs/machines.md explains each key. To try one value without a file: --set machine.compute.memory=32kB
format: 1
name: small
measured_as: null
extends: aie

clock: 1 GHz

# Sizes
columns: 4
compute:
  rows: 4
  memory: 128 kB
  bank_pair: 32 kB
memory_tile:
  rows: 1
  memory: 1024 kB

# Bandwidths
stream:
  width: 8 B                   # two words a cycle
interface:
  default: dram
  plio:
    columns: [0, 1, 2, 3]
  dram:
    columns: [0, 1, 2, 3]
    bandwidth: 64 GB/s
    read_latency: 200
    write_latency: 100

# Lanes. A shape joins those that `aie` has; the library's kernels pick the tallest.
core:
  registers: {vector: 32, accumulator: 64}
  multiplier:
    int8_int8:
      matrix: {8x8x8: acc32}
    int16_int16:
      matrix: {8x4x4: acc64}
    bfloat16_bfloat16:
      matrix: {8x8x4: accfloat}
