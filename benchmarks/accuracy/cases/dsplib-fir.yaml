# Vitis DSP library single-rate asymmetric FIR.
format: 1
sources:
  - Xilinx/Vitis_Libraries@db048a49 dsp/docs/src/csv_data_files/L2/fir_benchmark.csv
cases:
  ml-cint16-int16-t32-w256-c1:
    machine: aie
    workload: fir.yaml
    set: {TAP: int16, TAPS: 32, WINDOW: 256, CASCADE: 1}
    limit: compute
    figures:
      throughput: {published: 439, unit: MSa/s, grade: medium, measure: samples, work: 256}
      latency: {published: 1620, unit: ns, grade: medium}
  ml-cint16-int16-t128-w256-c2:
    machine: aie
    workload: fir.yaml
    set: {TAP: int16, TAPS: 128, WINDOW: 256, CASCADE: 2}
    limit: compute
    figures:
      throughput: {published: 211, unit: MSa/s, grade: medium, measure: samples, work: 256}
      latency: {published: 3567, unit: ns, grade: medium}
  ml-cint16-int16-t8-w2048-c1:
    machine: aie
    workload: fir.yaml
    set: {TAP: int16, TAPS: 8, WINDOW: 2048, CASCADE: 1}
    limit: port
    figures:
      throughput: {published: 1247, unit: MSa/s, grade: medium, measure: samples, work: 2048}
      latency: {published: 3270, unit: ns, grade: medium}
  ml-cint16-cint16-t16-w2048-c1:
    machine: aie
    workload: fir.yaml
    set: {TAP: cint16, TAPS: 16, WINDOW: 2048, CASCADE: 1}
    limit: compute
    figures:
      throughput: {published: 656, unit: MSa/s, grade: medium, measure: samples, work: 2048}
      latency: {published: 7763, unit: ns, grade: medium}
  aie1-cint16-int16-t64-w256-c1:
    machine: aie1
    workload: fir.yaml
    set: {TAP: int16, TAPS: 64, WINDOW: 256, CASCADE: 1}
    limit: compute
    figures:
      throughput: {published: 278, unit: MSa/s, grade: medium, measure: samples, work: 256}
      latency: {published: 2606, unit: ns, grade: medium}
