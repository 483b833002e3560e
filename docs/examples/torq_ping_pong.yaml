# More data than one call takes, on the machine `torq`. Two pairs of buffers take turns, so that a block is uploaded
# while the one before it is added and downloaded.
format: 1
params: {BLOCKS: 16}
inputs:
  vectors: {dtype: int8, size: BLOCKS * 2048, data: {random: 1}}
buffers:
  both: {for: {p: 2}, dtype: int8, size: 2048}
  sums: {for: {p: 2}, dtype: int16, size: 1024}
kernels:
  add: {for: {p: 2}, use: add, with: {size: 1024}, buffers: {in: "both[p]", out: "sums[p]"}}
outputs:
  out: {}
sequencer:
  - {upload: vectors, to: "both[0]", read: {sizes: 2048}}
  - for: {i: BLOCKS}
    do:
      - {launch: "add[i % 2]", after: "both[i % 2]"}
      - upload: vectors
        to: both[(i + 1) % 2]
        read: {offset: 2048 * (i + 1), sizes: 2048}
        when: BLOCKS - 1 - i
      - download: sums[i % 2]
        to: out
        write: {offset: 1024 * i, sizes: 1024}
        after: add[i % 2]
