# Vitis DSP library port adapter used as a copy kernel.
format: 1
sources:
  - Xilinx/Vitis_Libraries@db048a49 dsp/docs/src/csv_data_files/L2/widget_benchmark.csv
cases:
  aie1-cfloat-buffer-buffer-x1:
    machine: aie1
    workload: copy.yaml
    set: {TYPE: cint32, OUTPUTS: 1, STREAM_IN: 0, STREAM_OUT: 0}
    limit: port
    figures:
      throughput: {published: 619, unit: MSa/s, grade: high, measure: samples, work: 256}
      latency: {published: 641, unit: ns, grade: high}
  aie1-cint16-buffer-buffer-x1:
    machine: aie1
    workload: copy.yaml
    set: {TYPE: cint16, OUTPUTS: 1, STREAM_IN: 0, STREAM_OUT: 0}
    limit: port
    figures:
      throughput: {published: 1230, unit: MSa/s, grade: high, measure: samples, work: 256}
      latency: {published: 411, unit: ns, grade: high}
  aie1-cint16-buffer-buffer-x2:
    machine: aie1
    workload: copy.yaml
    set: {TYPE: cint16, OUTPUTS: 2, STREAM_IN: 0, STREAM_OUT: 0}
    limit: port
    figures:
      throughput: {published: 1230, unit: MSa/s, grade: high, measure: samples, work: 256}
      latency: {published: 443, unit: ns, grade: high}
  aie1-cint16-buffer-buffer-x3:
    machine: aie1
    workload: copy.yaml
    set: {TYPE: cint16, OUTPUTS: 3, STREAM_IN: 0, STREAM_OUT: 0}
    limit: port
    figures:
      throughput: {published: 1230, unit: MSa/s, grade: high, measure: samples, work: 256}
      latency: {published: 479, unit: ns, grade: high}
  aie1-cint16-buffer-stream-x1:
    machine: aie1
    workload: copy.yaml
    set: {TYPE: cint16, OUTPUTS: 1, STREAM_IN: 0, STREAM_OUT: 1}
    limit: compute
    figures:
      throughput: {published: 1057, unit: MSa/s, grade: high, measure: samples, work: 256}
      latency: {published: 402, unit: ns, grade: high}
  aie1-cint16-stream-buffer-x1:
    machine: aie1
    workload: copy.yaml
    set: {TYPE: cint16, OUTPUTS: 1, STREAM_IN: 1, STREAM_OUT: 0}
    limit: compute
    figures:
      throughput: {published: 1049, unit: MSa/s, grade: high, measure: samples, work: 256}
      latency: {published: 350, unit: ns, grade: high}
