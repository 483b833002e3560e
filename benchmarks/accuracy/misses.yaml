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
  the emulated int32 product takes 6 cycles a pass here, and about 4 on silicon:
    - ci-kernel-cycles.npu1.scale-i32-1024
  NPU2's emulated int32 product is assumed to be NPU1's, and is evidently longer:
    - ci-kernel-cycles.npu2.scale-i32-1024
  the source that was timed may differ from the one that was run, whose loop asks for a fixed interval:
    - ci-kernel-cycles.npu2.swiglu-1024
  ? this first run lost a template's loop hints; with that bug fixed the errors are +27% and +35%, since the
    table lookups of one pass wait for those of the last
  : - ci-kernel-cycles.npu1.softmax-*
  the short inner loop fills and drains in each outer pass, which Peano probably avoids:
    - ci-kernel-cycles.npu2.mm-bf16-64x32x64
  converting to bfp16 takes too many slots, and the short inner loop fills and drains in each outer pass:
    - ci-kernel-cycles.npu2.mm-bfp16-64x64x64
  where registers are short, the model keeps the source's order, which Peano changes:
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
  the model issues two loads a cycle and fills the return's delay slots; the listing is probably looser:
    - hello-xdna.single-mac.kernel_cycles
