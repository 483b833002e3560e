# AMD IRON operator CI.
# Attention is rebuilt as its slowest stage alone, the product of Q and K transposed.
format: 1
sources:
  - amd/IRON@b2548ad6 krackan/small/latest.csv
  - amd/IRON@edd5bcbd phoenix/small/latest.csv
cases:
  npu2.gemv-8192x2048-1col:
    machine: krackan
    workload: rows.yaml
    set: {CORES: 1, machine.core.scheduling: peano}
    limit: port
    figure: {published: 12.4982, unit: GB/s, grade: high, measure: launch_rate, repeats: 1024, work: 33574912}
  npu2.gemv-8192x2048-2col:
    machine: krackan
    workload: rows.yaml
    set: {CORES: 2, machine.core.scheduling: peano}
    limit: port
    figure: {published: 23.69938, unit: GB/s, grade: high, measure: launch_rate, repeats: 512, work: 33574912}
  npu2.gemv-8192x2048-4col:
    machine: krackan
    workload: rows.yaml
    set: {CORES: 4, machine.core.scheduling: peano}
    limit: port
    figure: {published: 42.04374, unit: GB/s, grade: high, measure: launch_rate, repeats: 256, work: 33574912}
  npu2.gemv-8192x2048-8col:
    machine: krackan
    workload: rows.yaml
    set: {CORES: 8, machine.core.scheduling: peano}
    limit: port
    figure: {published: 43.03389, unit: GB/s, grade: high, measure: launch_rate, repeats: 128, work: 33574912}
  npu1.gemv-8192x2048-1col:
    machine: npu1
    workload: rows.yaml
    set: {CORES: 1, machine.core.scheduling: peano}
    limit: port
    figure: {published: 3.528826, unit: GB/s, grade: high, measure: launch_rate, repeats: 1024, work: 33574912}
  npu1.gemv-8192x2048-4col:
    machine: npu1
    workload: rows.yaml
    set: {CORES: 4, machine.core.scheduling: peano}
    limit: port
    figure: {published: 13.73127, unit: GB/s, grade: high, measure: launch_rate, repeats: 256, work: 33574912}
  npu2.gemm-2048-1col:
    machine: krackan
    workload: whole_array.yaml
    set: {T: 8, TALL: 2, WIDE: 2, COLS: 1, FEEDS: 1, STEPS: 32, machine.core.scheduling: peano}
    limit: compute
    figure: {published: 48455.2, unit: us, grade: medium, measure: launch_time, repeats: 256}
  npu2.gemm-2048-8col:
    machine: krackan
    workload: whole_array.yaml
    set: {T: 8, TALL: 2, WIDE: 2, COLS: 8, FEEDS: 4, STEPS: 32, B_COLUMNS: 1, C_COLUMNS: 1, machine.core.scheduling: peano}
    limit: compute
    figure: {published: 7896.6, unit: us, grade: medium, measure: launch_time, repeats: 32}
  npu1.gemm-2048-1col:
    machine: npu1
    workload: whole_array.yaml
    set: {COLS: 1, FEEDS: 1, STEPS: 32, machine.core.scheduling: peano}
    limit: port
    figure: {published: 82742.7, unit: us, grade: medium, measure: launch_time, repeats: 256}
  npu1.gemm-2048-2col:
    machine: npu1
    workload: whole_array.yaml
    set: {COLS: 2, FEEDS: 2, STEPS: 32, B_COLUMNS: 1, machine.core.scheduling: peano}
    limit: compute
    figure: {published: 24799.5, unit: us, grade: medium, measure: launch_time, repeats: 128}
  npu2.attention-16384:
    machine: krackan
    workload: whole_array.yaml
    set: {T: 8, TALL: 2, WIDE: 2, ROWS: 1, COLS: 8, FEEDS: 1, STEPS: 4, B_COLUMNS: 1, machine.core.scheduling: peano}
    limit: compute
    figure: {published: 47316.8, unit: us, grade: medium, measure: launch_time, repeats: 2048}
  npu2.softmax-32768:
    machine: krackan
    workload: tiles.yaml
    set: {CORES: 4, KERNEL: softmax, TYPE: bfloat16, SIZE: 1024}
    limit: port
    figure: {published: 200.9, unit: us, grade: medium, measure: launch_time, repeats: 8}
  npu2.memcopy-2048:
    machine: krackan
    workload: tiles.yaml
    set: {SIZE: 2048, TYPE: bfloat16}
    limit: port
    figure: {published: 148.4, unit: us, grade: medium, measure: launch_time, repeats: 1}
