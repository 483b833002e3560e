# A core works on `a`, and a DMA channel sends `sent` once for each call. Addresses decide who shares a bank.
params: {KERNEL: dense_stores, SENT: 8 kB}
iterations: 16
outputs:
  out: {dtype: int32, size: 256}
memories:
  a: {at: &tile [0, 2], dtype: int32, size: 1500, address: 1 kB}
  sent: {at: *tile, dtype: int32, size: 256, address: SENT, data: ramp}
locks:
  go: {at: *tile}
  gone: {at: *tile, initial: 1}
kernels:
  work: {use: "loops.py:{KERNEL}", memories: {a: a}}
cores:
  main:
    at: *tile
    steps: [{repeat: 16, steps: [acquire: gone, release: go, call: work]}]
channels:
  send: {at: *tile, direction: mm2s, repeat: 16, descriptors: [{acquire: go, memory: sent, release: gone}]}
links: [send -> out]
