# The best explanation of each figure that misses, with the figures that it covers.
format: 1
reasons:
  too high in both rate and latency, so the library probably orders its cascade's work differently:
    - dsplib-gemv.ml-int32-32x32-f1-c4-s2.*
  the compiled loop takes about 8 cycles more a call, probably to set pointers and the rounding mode:
    - dsplib-hadamard.ml-int16-int32-16x4.throughput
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
  the library's FFT is about 10% faster than AMD's kernel:
    - tut-many-fft.16-kernels.core_busy
