# The designs that split.py sets aside. A test holds this list to that rule.
format: 1
kernels:
- ci-kernel-cycles.npu1.layernorm-1024
- ci-kernel-cycles.npu1.mm-i8-64x32x64
- ci-kernel-cycles.npu1.rope-1024
- ci-kernel-cycles.npu1.scale-i32-1024
- ci-kernel-cycles.npu1.softmax-1024
- ci-kernel-cycles.npu1.softmax-2048
- ci-kernel-cycles.npu1.swiglu-1024
- ci-kernel-cycles.npu2.mm-bf16-64x32x64
- ci-kernel-cycles.npu2.mm-bf16-64x64x64-bcol
- ci-kernel-cycles.npu2.mm-bfp16-64x64x64
- ci-kernel-cycles.npu2.mm-i16-64x32x64
- ci-kernel-cycles.npu2.mul-4096
- ci-kernel-cycles.npu2.rmsnorm-1024
- ci-kernel-cycles.npu2.rope-1024
- ci-kernel-cycles.npu2.scale-i32-1024
libraries:
- dsplib-fft.aie1-cint16-1024-w1024-k1-buffer
- dsplib-fir.ml-cint16-int16-t128-w256-c2
- phoenix-l1-gemm.int8-64x64x64
systems:
- ci-kernel-runs.npu1.copy-2mib
- ci-kernel-runs.npu2.tiny
- iron-operators.npu2.gemv-8192x2048-1col
- iron-operators.npu2.gemv-8192x2048-2col
- iron-operators.npu2.gemv-8192x2048-4col
- iron-operators.npu2.gemv-8192x2048-8col
- iron-operators.npu2.memcopy-2048
- npu1-dram.copy-64mib
- npu1-dram.read-1x2
- npu2-dram.krackan.both-8x1
- npu2-dram.krackan.read-8x1
- npu2-dram.krackan.read-8x2
- npu2-dram.krackan.write-8x2
- npu2-dram.strix-second.read
- npu2-dram.strix.read-1x1
- npu2-dram.strix.write-8x2
