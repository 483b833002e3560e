# Vitis DSP library matrix multiply.
format: 1
sources:
  - Xilinx/Vitis_Libraries@db048a49 dsp/docs/src/csv_data_files/L2/matrix_mult_benchmark.csv
cases:
  ml-cint16-cint16-16x64x16-c1-s1:
    machine: aie
    workload: gemm.yaml
    set: {A: cint16, B: cint16, K: 64, R: 1, S: 4, T: 8, CASCADE: 1, SSR: 1}
    limit: compute
    figures:
      throughput: {published: 260, unit: MSa/s, grade: high, measure: samples, work: 256}
      latency: {published: 2203, unit: ns, grade: high}
  ml-cint16-cint16-16x64x16-c1-s2:
    machine: aie
    workload: gemm.yaml
    set: {A: cint16, B: cint16, K: 64, R: 1, S: 4, T: 8, CASCADE: 1, SSR: 2}
    limit: port
    figures:
      throughput: {published: 311, unit: MSa/s, grade: medium, measure: samples, work: 256}
      latency: {published: 2130, unit: ns, grade: medium}
  ml-cint16-cint16-16x64x16-c2-s1:
    machine: aie
    workload: gemm.yaml
    set: {A: cint16, B: cint16, K: 64, R: 1, S: 4, T: 8, CASCADE: 2, SSR: 1}
    limit: compute
    figures:
      throughput: {published: 426, unit: MSa/s, grade: medium, measure: samples, work: 256}
      latency: {published: 1524, unit: ns, grade: medium}
  ml-cint16-cint16-16x64x16-c4-s2:
    machine: aie
    workload: gemm.yaml
    set: {A: cint16, B: cint16, K: 64, R: 1, S: 4, T: 8, CASCADE: 4, SSR: 2}
    limit: compute
    figures:
      throughput: {published: 1147, unit: MSa/s, grade: medium, measure: samples, work: 256}
      latency: {published: 742, unit: ns, grade: medium}
  ml-cint32-cint32-16x32x16-c1-s1:
    machine: aie
    workload: gemm.yaml
    set: {A: cint32, B: cint32, K: 32, R: 1, S: 2, T: 8, CASCADE: 1, SSR: 1}
    limit: compute
    figures:
      throughput: {published: 139, unit: MSa/s, grade: medium, measure: samples, work: 256}
      latency: {published: 4758, unit: ns, grade: medium}
  ml-int16-int16-16x64x16-c1-s1:
    machine: aie
    workload: gemm.yaml
    set: {A: int16, B: int16, K: 64, R: 4, S: 4, T: 4, CASCADE: 1, SSR: 1}
    limit: port
    figures:
      throughput: {published: 619, unit: MSa/s, grade: high, measure: samples, work: 256}
      latency: {published: 785, unit: ns, grade: high}
  ml-int16-int16-16x64x16-c1-s2:
    machine: aie
    workload: gemm.yaml
    set: {A: int16, B: int16, K: 64, R: 4, S: 4, T: 4, CASCADE: 1, SSR: 2}
    limit: port
    figures:
      throughput: {published: 621, unit: MSa/s, grade: medium, measure: samples, work: 256}
      latency: {published: 1111, unit: ns, grade: medium}
  ml-int16-int16-16x64x16-c2-s1:
    machine: aie
    workload: gemm.yaml
    set: {A: int16, B: int16, K: 64, R: 4, S: 4, T: 4, CASCADE: 2, SSR: 1}
    limit: compute
    figures:
      throughput: {published: 1168, unit: MSa/s, grade: medium, measure: samples, work: 256}
      latency: {published: 560, unit: ns, grade: medium}
  ml-int16-int16-16x64x16-c4-s2:
    machine: aie
    workload: gemm.yaml
    set: {A: int16, B: int16, K: 64, R: 4, S: 4, T: 4, CASCADE: 4, SSR: 2}
    limit: port
    figures:
      throughput: {published: 2438, unit: MSa/s, grade: medium, measure: samples, work: 256}
      latency: {published: 459, unit: ns, grade: medium}
  ml-int32-int16-16x64x16-c1-s1:
    machine: aie
    workload: gemm.yaml
    set: {A: int32, B: int16, K: 64, R: 4, S: 4, T: 4, CASCADE: 1, SSR: 1}
    limit: port
    figures:
      throughput: {published: 311, unit: MSa/s, grade: high, measure: samples, work: 256}
      latency: {published: 1435, unit: ns, grade: high}
  ml-int32-int16-16x64x16-c1-s2:
    machine: aie
    workload: gemm.yaml
    set: {A: int32, B: int16, K: 64, R: 4, S: 4, T: 4, CASCADE: 1, SSR: 2}
    limit: port
    figures:
      throughput: {published: 619, unit: MSa/s, grade: medium, measure: samples, work: 256}
      latency: {published: 769, unit: ns, grade: medium}
  ml-int32-int16-16x64x16-c2-s1:
    machine: aie
    workload: gemm.yaml
    set: {A: int32, B: int16, K: 64, R: 4, S: 4, T: 4, CASCADE: 2, SSR: 1}
    limit: port
    figures:
      throughput: {published: 621, unit: MSa/s, grade: medium, measure: samples, work: 256}
      latency: {published: 872, unit: ns, grade: medium}
  ml-int32-int16-16x64x16-c4-s2:
    machine: aie
    workload: gemm.yaml
    set: {A: int32, B: int16, K: 64, R: 4, S: 4, T: 4, CASCADE: 4, SSR: 2}
    limit: compute
    figures:
      throughput: {published: 1828, unit: MSa/s, grade: medium, measure: samples, work: 256}
      latency: {published: 511, unit: ns, grade: medium}
  ml-int32-int32-16x64x16-c1-s1:
    machine: aie
    workload: gemm.yaml
    set: {A: int32, B: int32, K: 64, R: 4, S: 4, T: 4, CASCADE: 1, SSR: 1}
    limit: compute
    figures:
      throughput: {published: 250, unit: MSa/s, grade: high, measure: samples, work: 256}
      latency: {published: 2362, unit: ns, grade: high}
  ml-int32-int32-16x64x16-c1-s2:
    machine: aie
    workload: gemm.yaml
    set: {A: int32, B: int32, K: 64, R: 4, S: 4, T: 4, CASCADE: 1, SSR: 2}
    limit: port
    figures:
      throughput: {published: 311, unit: MSa/s, grade: medium, measure: samples, work: 256}
      latency: {published: 2129, unit: ns, grade: medium}
  ml-int32-int32-16x64x16-c2-s1:
    machine: aie
    workload: gemm.yaml
    set: {A: int32, B: int32, K: 64, R: 4, S: 4, T: 4, CASCADE: 2, SSR: 1}
    limit: compute
    figures:
      throughput: {published: 408, unit: MSa/s, grade: medium, measure: samples, work: 256}
      latency: {published: 1622, unit: ns, grade: medium}
  ml-int32-int32-16x64x16-c4-s2:
    machine: aie
    workload: gemm.yaml
    set: {A: int32, B: int32, K: 64, R: 4, S: 4, T: 4, CASCADE: 4, SSR: 2}
    limit: compute
    figures:
      throughput: {published: 1201, unit: MSa/s, grade: medium, measure: samples, work: 256}
      latency: {published: 800, unit: ns, grade: medium}
  aie1-cint16-cint16-16x64x16-c1-s1:
    machine: aie1
    workload: gemm.yaml
    set: {A: cint16, B: cint16, K: 64, R: 4, S: 4, T: 2, CASCADE: 1, SSR: 1}
    limit: compute
    figures:
      throughput: {published: 137, unit: MSa/s, grade: high, measure: samples, work: 256}
      latency: {published: 4829, unit: ns, grade: high}
  aie1-int16-int16-16x64x16-c1-s1:
    machine: aie1
    workload: gemm.yaml
    set: {A: int16, B: int16, K: 64, R: 4, S: 4, T: 4, CASCADE: 1, SSR: 1}
    limit: compute
    figures:
      throughput: {published: 472, unit: MSa/s, grade: high, measure: samples, work: 256}
      latency: {published: 1282, unit: ns, grade: high}
  aie1-int16-int16-16x64x16-c2-s1:
    machine: aie1
    workload: gemm.yaml
    set: {A: int16, B: int16, K: 64, R: 4, S: 4, T: 4, CASCADE: 2, SSR: 1}
    limit: compute
    figures:
      throughput: {published: 725, unit: MSa/s, grade: medium, measure: samples, work: 256}
      latency: {published: 972, unit: ns, grade: medium}
  aie1-int32-int16-16x64x16-c1-s1:
    machine: aie1
    workload: gemm.yaml
    set: {A: int32, B: int16, K: 64, R: 4, S: 4, T: 2, CASCADE: 1, SSR: 1}
    limit: compute
    figures:
      throughput: {published: 254, unit: MSa/s, grade: high, measure: samples, work: 256}
      latency: {published: 2256, unit: ns, grade: high}
