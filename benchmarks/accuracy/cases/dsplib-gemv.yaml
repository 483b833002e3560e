# Vitis DSP library matrix-vector multiply.
format: 1
sources:
  - Xilinx/Vitis_Libraries@db048a49 dsp/docs/src/csv_data_files/L2/matrix_vector_mul_benchmark.csv
cases:
  ml-cint16-32x32-f1-c1-s1:
    machine: aie
    workload: gemv.yaml
    set: {TYPE: cint16, ROWS: 32, COLS: 32, FRAMES: 1, CASCADE: 1, SSR: 1}
    limit: port
    figures:
      throughput: {published: 1250, unit: MSa/s, grade: high, measure: samples, work: 1024}
      latency: {published: 1184, unit: ns, grade: high}
  ml-cint16-32x32-f1-c4-s2:
    machine: aie
    workload: gemv.yaml
    set: {TYPE: cint16, ROWS: 32, COLS: 32, FRAMES: 1, CASCADE: 4, SSR: 2}
    limit: port
    figures:
      throughput: {published: 9941, unit: MSa/s, grade: medium, measure: samples, work: 1024}
      latency: {published: 361, unit: ns, grade: medium}
  ml-cint16-48x16-f8-c1-s3:
    machine: aie
    workload: gemv.yaml
    set: {TYPE: cint16, ROWS: 48, COLS: 16, FRAMES: 8, CASCADE: 1, SSR: 3}
    limit: port
    figures:
      throughput: {published: 3750, unit: MSa/s, grade: high, measure: samples, work: 6144}
      latency: {published: 2387, unit: ns, grade: high}
  ml-cint32-32x32-f1-c1-s1:
    machine: aie
    workload: gemv.yaml
    set: {TYPE: cint32, ROWS: 32, COLS: 32, FRAMES: 1, CASCADE: 1, SSR: 1}
    limit: port
    figures:
      throughput: {published: 625, unit: MSa/s, grade: medium, measure: samples, work: 1024}
      latency: {published: 2875, unit: ns, grade: medium}
  ml-int32-32x32-f1-c1-s1:
    machine: aie
    workload: gemv.yaml
    set: {TYPE: int32, ROWS: 32, COLS: 32, FRAMES: 1, CASCADE: 1, SSR: 1}
    limit: port
    figures:
      throughput: {published: 1250, unit: MSa/s, grade: high, measure: samples, work: 1024}
      latency: {published: 1552, unit: ns, grade: high}
  ml-int32-32x32-f1-c4-s2:
    machine: aie
    workload: gemv.yaml
    set: {TYPE: int32, ROWS: 32, COLS: 32, FRAMES: 1, CASCADE: 4, SSR: 2}
    limit: compute
    figures:
      throughput: {published: 5657, unit: MSa/s, grade: medium, measure: samples, work: 1024}
      latency: {published: 792, unit: ns, grade: medium}
  ml-int32-48x16-f8-c1-s3:
    machine: aie
    workload: gemv.yaml
    set: {TYPE: int32, ROWS: 48, COLS: 16, FRAMES: 8, CASCADE: 1, SSR: 3}
    limit: port
    figures:
      throughput: {published: 3750, unit: MSa/s, grade: high, measure: samples, work: 6144}
      latency: {published: 3213, unit: ns, grade: high}
  aie1-int16-16x32-f1-c1-s1:
    machine: aie1
    workload: gemv.yaml
    set: {TYPE: int16, ROWS: 16, COLS: 32, FRAMES: 1, CASCADE: 1, SSR: 1}
    limit: port
    figures:
      throughput: {published: 2497, unit: MSa/s, grade: high, measure: samples, work: 512}
      latency: {published: 363, unit: ns, grade: high}
  aie1-int16-64x128-f1-c1-s1:
    machine: aie1
    workload: gemv.yaml
    set: {TYPE: int16, ROWS: 64, COLS: 128, FRAMES: 1, CASCADE: 1, SSR: 1}
    limit: port
    figures:
      throughput: {published: 2499, unit: MSa/s, grade: high, measure: samples, work: 8192}
      latency: {published: 4253, unit: ns, grade: high}
  aie1-float-32x64-f1-c1-s1:
    machine: aie1
    workload: gemv.yaml
    set: {TYPE: float32, ROWS: 32, COLS: 64, FRAMES: 1, CASCADE: 1, SSR: 1}
    limit: port
    figures:
      throughput: {published: 1250, unit: MSa/s, grade: high, measure: samples, work: 2048}
      latency: {published: 2167, unit: ns, grade: high}
