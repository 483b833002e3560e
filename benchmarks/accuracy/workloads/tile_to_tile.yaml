# DRAM fills a tile, whose DMA sends the words HOPS tiles north, under a lock at each end. The receiver's lock
# opens after HELD cycles.
params: {WORDS: 512, HOPS: 1, HELD: 0, ROW: 1}
inputs:
  x: {dtype: int32, size: WORDS, data: ramp, via: dram}
outputs:
  y: {dtype: int32, size: WORDS}
memories:
  near: {at: &south [2, ROW], dtype: int32, size: WORDS}
  far: {at: &north [2, ROW + HOPS], dtype: int32, size: WORDS}
locks:
  filled: {at: *south}
  open: {at: *north}
  arrived: {at: *north}
cores:
  gate: {at: *north, steps: [cycles: HELD, release: open]}
channels:
  fill: {at: *south, direction: s2mm, descriptors: [{memory: near, release: filled}]}
  send: {at: *south, direction: mm2s, descriptors: [{acquire: filled, memory: near}]}
  receive: {at: *north, direction: s2mm, descriptors: [{acquire: open, memory: far}, {release: arrived}]}
  drain: {at: *north, direction: mm2s, descriptors: [{acquire: arrived, memory: far}]}
links: [x -> fill, send -> receive, drain -> y]
