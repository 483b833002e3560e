# MLIR-AIE nightly checks: the cycles of one call, between its two markers. The sources are not in this repository,
# so `simulated` is what each gave as a C++ kernel on one core. docs/accuracy.md says how they were run.
format: 1
sources:
  - Xilinx/mlir-aie@187087d4 kernel-checks/npu1/runs/36734464439.json
  - Xilinx/mlir-aie@bdafecac kernel-checks/npu2/runs/36734464439.json
cases:
  npu1.copy-i32-2048:
    machine: npu1
    recorded: aie_kernels/eltwise/passThrough.cc:passThroughLine
    limit: compute
    figure: {published: 264, unit: cycles, grade: high, simulated: 263}
  npu2.copy-i32-2048:
    machine: npu2
    recorded: aie_kernels/eltwise/passThrough.cc:passThroughLine
    limit: compute
    figure: {published: 138, unit: cycles, grade: high, simulated: 136}
  npu1.scale-i16-1024:
    machine: npu1
    recorded: aie_kernels/eltwise/scale.cc:vector_scalar_mul_vector
    limit: compute
    figure: {published: 78, unit: cycles, grade: high, simulated: 77}
  npu2.scale-i16-1024:
    machine: npu2
    recorded: aie_kernels/eltwise/scale.cc:vector_scalar_mul_vector
    limit: compute
    figure: {published: 46, unit: cycles, grade: high, simulated: 46}
  npu1.scale-i32-1024:
    machine: npu1
    recorded: aie_kernels/eltwise/scale.cc:vector_scalar_mul_vector
    limit: compute
    figure: {published: 275, unit: cycles, grade: high, simulated: 340}
  npu2.scale-i32-1024:
    machine: npu2
    recorded: aie_kernels/eltwise/scale.cc:vector_scalar_mul_vector
    limit: compute
    figure: {published: 338, unit: cycles, grade: high, simulated: 182}
  npu1.add-1024:
    machine: npu1
    recorded: aie_kernels/eltwise/add.cc:eltwise_add_bf16_vector
    limit: compute
    figure: {published: 78, unit: cycles, grade: high, simulated: 77}
  npu2.add-1024:
    machine: npu2
    recorded: aie_kernels/eltwise/add.cc:eltwise_add_bf16_vector
    limit: compute
    figure: {published: 150, unit: cycles, grade: high, simulated: 147}
  npu1.mul-1024:
    machine: npu1
    recorded: aie_kernels/eltwise/mul.cc:eltwise_mul_bf16_vector
    limit: compute
    figure: {published: 78, unit: cycles, grade: high, simulated: 77}
  npu2.mul-1024:
    machine: npu2
    recorded: aie_kernels/eltwise/mul.cc:eltwise_mul_bf16_vector
    limit: compute
    figure: {published: 142, unit: cycles, grade: high, simulated: 139}
  npu1.mul-4096:
    machine: npu1
    recorded: aie_kernels/eltwise/mul.cc:eltwise_mul_bf16_vector_size
    limit: compute
    figure: {published: 270, unit: cycles, grade: high, simulated: 269}
  npu2.mul-4096:
    machine: npu2
    recorded: aie_kernels/eltwise/mul.cc:eltwise_mul_bf16_vector_size
    limit: compute
    figure: {published: 550, unit: cycles, grade: high, simulated: 547}
  npu1.gelu-1024:
    machine: npu1
    recorded: aie_kernels/activation/gelu.cc:gelu_bf16
    limit: compute
    figure: {published: 1751, unit: cycles, grade: high, simulated: 1966}
  npu2.gelu-1024:
    machine: npu2
    recorded: aie_kernels/activation/gelu.cc:gelu_bf16
    limit: compute
    figure: {published: 214, unit: cycles, grade: high, simulated: 238}
  npu1.silu-1024:
    machine: npu1
    recorded: aie_kernels/activation/silu.cc:silu_bf16
    limit: compute
    figure: {published: 1600, unit: cycles, grade: high, simulated: 1418}
  npu2.silu-1024:
    machine: npu2
    recorded: aie_kernels/activation/silu.cc:silu_bf16
    limit: compute
    figure: {published: 202, unit: cycles, grade: high, simulated: 186}
  npu1.swiglu-1024:
    machine: npu1
    recorded: aie_kernels/activation/swiglu.cc:swiglu_bf16
    limit: compute
    figure: {published: 2858, unit: cycles, grade: high, simulated: 2346}
  npu2.swiglu-1024:
    machine: npu2
    recorded: aie_kernels/activation/swiglu.cc:swiglu_bf16
    limit: compute
    figure: {published: 638, unit: cycles, grade: high, simulated: 639}
  npu1.softmax-1024:
    machine: npu1
    recorded: aie_kernels/activation/softmax.cc:softmax_bf16
    limit: compute
    figure: {published: 1845, unit: cycles, grade: high, simulated: 1745}
  npu2.softmax-1024:
    machine: npu2
    recorded: aie_kernels/activation/softmax.cc:softmax_bf16
    limit: compute
    figure: {published: 993, unit: cycles, grade: high, simulated: 1028}
  npu1.softmax-2048:
    machine: npu1
    recorded: aie_kernels/activation/softmax.cc:softmax_bf16
    limit: compute
    figure: {published: 3253, unit: cycles, grade: high, simulated: 3025}
  npu2.softmax-2048:
    machine: npu2
    recorded: aie_kernels/activation/softmax.cc:softmax_bf16
    limit: compute
    figure: {published: 1905, unit: cycles, grade: high, simulated: 1940}
  npu1.rmsnorm-1024:
    machine: npu1
    recorded: aie_kernels/norm/rms_norm.cc:rms_norm
    limit: compute
    figure: {published: 429, unit: cycles, grade: high, simulated: 394}
  npu2.rmsnorm-1024:
    machine: npu2
    recorded: aie_kernels/norm/rms_norm.cc:rms_norm
    limit: compute
    figure: {published: 438, unit: cycles, grade: high, simulated: 432}
  npu1.layernorm-1024:
    machine: npu1
    recorded: aie_kernels/norm/layer_norm.cc:layer_norm
    limit: compute
    figure: {published: 509, unit: cycles, grade: high, simulated: 476}
  npu2.layernorm-1024:
    machine: npu2
    recorded: aie_kernels/norm/layer_norm.cc:layer_norm
    limit: compute
    figure: {published: 581, unit: cycles, grade: high, simulated: 515}
  npu1.rope-1024:
    machine: npu1
    recorded: aie_kernels/datamovement/rope.cc:rope
    limit: compute
    figure: {published: 261, unit: cycles, grade: high, simulated: 260}
  npu2.rope-1024:
    machine: npu2
    recorded: aie_kernels/datamovement/rope.cc:rope
    limit: compute
    figure: {published: 298, unit: cycles, grade: high, simulated: 291}
  npu1.rope-halves-64:
    machine: npu1
    recorded: aie_kernels/datamovement/rope.cc:rope_two_halves
    limit: compute
    figure: {published: 68, unit: cycles, grade: high, simulated: 60}
  npu2.rope-halves-64:
    machine: npu2
    recorded: aie_kernels/datamovement/rope.cc:rope_two_halves
    limit: compute
    figure: {published: 64, unit: cycles, grade: high, simulated: 63}
  npu1.mm-bf16-64x32x64:
    machine: npu1
    recorded: aie_kernels/linalg/mm.cc:matmul_bf16_f32
    limit: compute
    figure: {published: 1881, unit: cycles, grade: high, simulated: 1850}
  npu2.mm-bf16-64x32x64:
    machine: npu2
    recorded: aie_kernels/linalg/mm.cc:matmul_bf16_f32
    limit: compute
    figure: {published: 5465, unit: cycles, grade: high, simulated: 5314}
  npu1.mm-bf16-64x64x64-bcol:
    machine: npu1
    recorded: aie_kernels/linalg/mm.cc:matmul_bf16_f32
    limit: compute
    figure: {published: 2969, unit: cycles, grade: high, simulated: 2874}
  npu2.mm-bf16-64x64x64-bcol:
    machine: npu2
    recorded: aie_kernels/linalg/mm.cc:matmul_bf16_f32
    limit: compute
    figure: {published: 11425, unit: cycles, grade: high, simulated: 11202}
  npu1.mm-i16-64x32x64:
    machine: npu1
    recorded: aie_kernels/linalg/mm.cc:matmul_i16_i32
    limit: compute
    figure: {published: 3213, unit: cycles, grade: high, simulated: 3082}
  npu2.mm-i16-64x32x64:
    machine: npu2
    recorded: aie_kernels/linalg/mm.cc:matmul_i16_i32
    limit: compute
    figure: {published: 1977, unit: cycles, grade: high, simulated: 1954}
  npu1.mm-i8-64x32x64:
    machine: npu1
    recorded: aie_kernels/linalg/mm.cc:matmul_i8_i32
    limit: compute
    figure: {published: 1449, unit: cycles, grade: high, simulated: 1370}
  npu2.mm-i8-64x32x64:
    machine: npu2
    recorded: aie_kernels/linalg/mm.cc:matmul_i8_i32
    limit: compute
    figure: {published: 733, unit: cycles, grade: high, simulated: 702}
  npu2.mm-bfp16-64x64x64:
    machine: npu2
    recorded: aie_kernels/linalg/mm.cc:matmul_bf16_bf16
    limit: compute
    figure: {published: 1469, unit: cycles, grade: high, simulated: 1580}
  npu1.mv-i16-32x32:
    machine: npu1
    recorded: aie_kernels/linalg/mv_i16.cc:matvec_vectorized_i16_i32
    limit: compute
    figure: {published: 95, unit: cycles, grade: high, simulated: 92}
  npu2.mv-i16-32x32:
    machine: npu2
    recorded: aie_kernels/linalg/mv_i16.cc:matvec_vectorized_i16_i32
    limit: compute
    figure: {published: 127, unit: cycles, grade: high, simulated: 140}
  npu1.mv-bf16-32x256:
    machine: npu1
    recorded: aie_kernels/linalg/mv_bf16.cc:matvec_vectorized_bf16_bf16
    limit: compute
    figure: {published: 1264, unit: cycles, grade: high, simulated: 1281}
  npu2.mv-bf16-32x256:
    machine: npu2
    recorded: aie_kernels/linalg/mv_bf16.cc:matvec_vectorized_bf16_bf16
    limit: compute
    figure: {published: 788, unit: cycles, grade: high, simulated: 996}
  npu1.mv-bf16-4x2048:
    machine: npu1
    recorded: aie_kernels/linalg/mv_bf16.cc:matvec_vectorized_bf16_bf16
    limit: compute
    figure: {published: 694, unit: cycles, grade: high, simulated: 757}
  npu2.mv-bf16-4x2048:
    machine: npu2
    recorded: aie_kernels/linalg/mv_bf16.cc:matvec_vectorized_bf16_bf16
    limit: compute
    figure: {published: 408, unit: cycles, grade: high, simulated: 377}
  npu1.mv-bf16-1x8192:
    machine: npu1
    recorded: aie_kernels/linalg/mv_bf16.cc:matvec_vectorized_bf16_bf16
    limit: compute
    figure: {published: 1755, unit: cycles, grade: high, simulated: 1129}
  npu2.mv-bf16-1x8192:
    machine: npu2
    recorded: aie_kernels/linalg/mv_bf16.cc:matvec_vectorized_bf16_bf16
    limit: compute
    figure: {published: 476, unit: cycles, grade: high, simulated: 488}
