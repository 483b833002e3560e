# Vitis DSP library elementwise product.
format: 1
sources:
  - Xilinx/Vitis_Libraries@db048a49 dsp/docs/src/csv_data_files/L2/hadamard_benchmark.csv
cases:
  ml-cint16-cint16-16x16:
    machine: aie
    workload: hadamard.yaml
    set: {A: cint16, B: cint16, LENGTH: 16, FRAMES: 16}
    limit: port
    figures:
      throughput: {published: 1230, unit: MSa/s, grade: high, measure: samples, work: 256}
      latency: {published: 400, unit: ns, grade: high}
  ml-cint16-cint32-1024x1:
    machine: aie
    workload: hadamard.yaml
    set: {A: cint16, B: cint32, LENGTH: 1024, FRAMES: 1}
    limit: port
    figures:
      throughput: {published: 624, unit: MSa/s, grade: high, measure: samples, work: 1024}
      latency: {published: 4229, unit: ns, grade: high}
  ml-cint16-cint32-16x1:
    machine: aie
    workload: hadamard.yaml
    set: {A: cint16, B: cint32, LENGTH: 16, FRAMES: 1}
    limit: compute
    figures:
      throughput: {published: 313, unit: MSa/s, grade: high, measure: samples, work: 16}
      latency: {published: 375, unit: ns, grade: high}
  ml-cint32-cint16-256x1:
    machine: aie
    workload: hadamard.yaml
    set: {A: cint32, B: cint16, LENGTH: 256, FRAMES: 1}
    limit: port
    figures:
      throughput: {published: 619, unit: MSa/s, grade: high, measure: samples, work: 256}
      latency: {published: 632, unit: ns, grade: high}
  ml-cint32-cint32-16x2:
    machine: aie
    workload: hadamard.yaml
    set: {A: cint32, B: cint32, LENGTH: 16, FRAMES: 2}
    limit: compute
    figures:
      throughput: {published: 524, unit: MSa/s, grade: high, measure: samples, work: 32}
      latency: {published: 223, unit: ns, grade: high}
  ml-int16-cint16-32x1:
    machine: aie
    workload: hadamard.yaml
    set: {A: int16, B: cint16, LENGTH: 32, FRAMES: 1}
    limit: compute
    figures:
      throughput: {published: 592, unit: MSa/s, grade: high, measure: samples, work: 32}
      latency: {published: 397, unit: ns, grade: high}
  ml-int16-int16-16x1:
    machine: aie
    workload: hadamard.yaml
    set: {A: int16, B: int16, LENGTH: 16, FRAMES: 1}
    limit: compute
    figures:
      throughput: {published: 320, unit: MSa/s, grade: high, measure: samples, work: 16}
      latency: {published: 555, unit: ns, grade: high}
  ml-int16-int16-16x8:
    machine: aie
    workload: hadamard.yaml
    set: {A: int16, B: int16, LENGTH: 16, FRAMES: 8}
    limit: compute
    figures:
      throughput: {published: 2133, unit: MSa/s, grade: high, measure: samples, work: 128}
      latency: {published: 216, unit: ns, grade: high}
  ml-int16-int32-16x4:
    machine: aie
    workload: hadamard.yaml
    set: {A: int16, B: int32, LENGTH: 16, FRAMES: 4}
    limit: compute
    figures:
      throughput: {published: 1032, unit: MSa/s, grade: high, measure: samples, work: 64}
      latency: {published: 311, unit: ns, grade: high}
  ml-int32-int16-512x1:
    machine: aie
    workload: hadamard.yaml
    set: {A: int32, B: int16, LENGTH: 512, FRAMES: 1}
    limit: port
    figures:
      throughput: {published: 1239, unit: MSa/s, grade: high, measure: samples, work: 512}
      latency: {published: 721, unit: ns, grade: high}
  ml-int32-int32-512x1:
    machine: aie
    workload: hadamard.yaml
    set: {A: int32, B: int32, LENGTH: 512, FRAMES: 1}
    limit: port
    figures:
      throughput: {published: 1239, unit: MSa/s, grade: high, measure: samples, work: 512}
      latency: {published: 887, unit: ns, grade: high}
  ml-int32-int32-64x1:
    machine: aie
    workload: hadamard.yaml
    set: {A: int32, B: int32, LENGTH: 64, FRAMES: 1}
    limit: compute
    figures:
      throughput: {published: 771, unit: MSa/s, grade: high, measure: samples, work: 64}
      latency: {published: 311, unit: ns, grade: high}
  aie1-int16-int16-1024x1:
    machine: aie1
    workload: hadamard.yaml
    set: {A: int16, B: int16, LENGTH: 1024, FRAMES: 1}
    limit: port
    figures:
      throughput: {published: 2479, unit: MSa/s, grade: high, measure: samples, work: 1024}
      latency: {published: 693, unit: ns, grade: high}
  aie1-int16-int16-16x1:
    machine: aie1
    workload: hadamard.yaml
    set: {A: int16, B: int16, LENGTH: 16, FRAMES: 1}
    limit: compute
    figures:
      throughput: {published: 222, unit: MSa/s, grade: high, measure: samples, work: 16}
      latency: {published: 664, unit: ns, grade: high}
  aie1-int16-int16-16x8:
    machine: aie1
    workload: hadamard.yaml
    set: {A: int16, B: int16, LENGTH: 16, FRAMES: 8}
    limit: compute
    figures:
      throughput: {published: 1505, unit: MSa/s, grade: high, measure: samples, work: 128}
      latency: {published: 262, unit: ns, grade: high}
  aie1-int32-int16-128x1:
    machine: aie1
    workload: hadamard.yaml
    set: {A: int32, B: int16, LENGTH: 128, FRAMES: 1}
    limit: port
    figures:
      throughput: {published: 1207, unit: MSa/s, grade: high, measure: samples, work: 128}
      latency: {published: 281, unit: ns, grade: high}
