# A memory tile receives from DRAM through four chained descriptors of 16 words, and sends the lot back.
inputs:
  x: {dtype: int32, size: 64, data: ramp}
outputs:
  y: {dtype: int32, size: 64}
memories:
  held: {at: &tile [0, 1], dtype: int32, size: 64}
locks:
  full: {at: *tile}
channels:
  receive:
    at: *tile
    direction: s2mm
    descriptors: [{for: {n: 4}, memory: held, offset: 16 * n, sizes: [16], release: full}]
  send: {at: *tile, direction: mm2s, descriptors: [{acquire: {full: 4}, memory: held}]}
links: [x -> receive, send -> y]
