# One core runs a short program with no DMA: calls of a kernel whose operands stay in memory, or lock requests.
# The ports are there only to end the run, some time after the program has.
params: {FILE: loops.py, KERNEL: xor, CALLS: 4, ACQUIRES: 0, RELEASES: 0, ROW: 3}
inputs:
  tick: {dtype: int32, size: 4, data: zeros}
outputs:
  tock: {}
locks:
  ready: {at: [2, ROW], initial: 1}
  done: {at: [2, ROW]}
kernels:
  work: {use: "{FILE}:{KERNEL}", memories: {}}
  timer: {in: {x: {dtype: int32, size: 4}}, out: {y: {dtype: int32, size: 4}}, cycles: 10**6}
cores:
  main:
    at: [2, ROW]
    steps:
      - {repeat: ACQUIRES, steps: [acquire: ready]}
      - {repeat: CALLS, steps: [call: work]}
      - {repeat: RELEASES, steps: [release: done]}
links: [tick -> timer.x, timer.y -> tock]
