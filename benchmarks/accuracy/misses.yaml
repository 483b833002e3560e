# The best explanation of each figure that misses, with the figures that it covers.
format: 1
reasons:
  too high in both rate and latency, so the library probably orders its cascade's work differently:
    - dsplib-gemv.ml-int32-32x32-f1-c4-s2.*
  the compiler's schedule is poorer than the core allows:
    - tut-matmul.paired-int32.kernel_cycles
    - tut-mnist.conv1.ii
  the test's registers were assigned before scheduling:
    - peano-schedules.gemm-bf16.ii
  stalls are an average, blind to which half of a bank pair the core is in:
    - phoenix-dma.tile-same-bank.core_stall_cycles
    - phoenix-dma.dense-store-dwell*
  a single run, and reads scatter by several hundred cycles:
    - phoenix-shim.ddr-read-1024.transfer_cycles
  silicon takes about 10 cycles a pass and the model 5, for no known reason:
    - ci-kernel-cycles.npu2.scale-i32-1024
  the model holds `b` in registers, which leaves too few to sum one group's lanes under the next one's loads:
    - ci-kernel-cycles.npu2.mv-bf16-32x256
  silicon takes about 13 cycles a pass and the model 8, for no known reason:
    - ci-kernel-cycles.npu1.mv-bf16-1x8192
  ? IRON's launches seem to take 60 to 110 us more than MLIR-AIE's, in an unknown power mode; one version of
    its harness times a single launch after one warm-up, and the one that was run is out of reach
  : - iron-operators.npu2.softmax-32768
    - iron-operators.npu2.memcopy-2048
  one chip's DRAM rates say little of another's:
    - npu2-dram.krackan.*-8x2
    - npu2-dram.strix.write-8x2
  the listing takes two more cycles to aim its pointers, and leaves its last delay slot empty:
    - hello-xdna.single-mac.kernel_cycles
