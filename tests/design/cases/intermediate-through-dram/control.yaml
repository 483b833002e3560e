# Control: the host waits for both writers before it starts the reader.
params: {WAITS: 1}
inputs: {x: {dtype: int32, size: 8192, data: ramp, via: dram}}
outputs: {y: {dtype: int32, size: 8192, expect: ramp, via: dram}}
memories: {middle: {via: dram, dtype: int32, size: 8192}}
channels:
  send: {for: {i: 2}, at: [i, 0], direction: mm2s}
  store: {for: {i: 2}, at: [i, 0], direction: s2mm}
  fetch: {at: [2, 0], direction: mm2s}
  collect: {at: [2, 0], direction: s2mm}
links:
  - {for: {i: 2}, from: "send[i]", to: "store[i]"}
  - fetch -> collect
host:
  steps:
    - {for: {i: 2}, push: "store[i]", descriptors: {memory: middle, offset: 4096 * i, sizes: [4096]}}
    - {push: "send[0]", descriptors: {memory: x, sizes: [4096]}}
    - wait: store[0]
    - {push: collect, descriptors: {memory: y}}
    - {repeat: WAITS, steps: [{push: "send[1]", descriptors: {memory: x, offset: 4096, sizes: [4096]}}, wait: "store[1]"]}
    - {push: fetch, descriptors: {memory: middle}}
    - {repeat: 1 - WAITS, steps: [cycles: 4000, {push: "send[1]", descriptors: {memory: x, offset: 4096, sizes: [4096]}}]}
    - wait: collect
