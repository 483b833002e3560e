# A loop whose first bundle loads from `a` and from `b`. The address of `b` decides whether they share a bank.
params: {B: 16 kB}
outputs:
  out: {dtype: int8, size: 1024}
memories:
  a: {at: &tile [0, 2], dtype: int8, size: 1024, address: 1 kB, data: ramp}
  b: {at: *tile, dtype: int8, size: 1024, address: B, data: ramp}
  c: {at: *tile, dtype: int8, size: 1024, address: 32 kB}
locks:
  done: {at: *tile}
kernels:
  work: {use: "loops.py:two_loads", memories: {a: a, b: b, c: c}}
cores:
  main: {at: *tile, steps: [call: work, release: done]}
channels:
  send: {at: *tile, direction: mm2s, descriptors: [{acquire: done, memory: c}]}
links: [send -> out]
