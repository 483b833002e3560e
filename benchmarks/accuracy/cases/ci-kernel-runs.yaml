# MLIR-AIE nightly checks: whole single-core runs.
format: 1
sources:
  - Xilinx/mlir-aie@187087d4 kernel-checks/npu1/runs/36734464439.json
  - Xilinx/mlir-aie@bdafecac kernel-checks/npu2/runs/36734464439.json
cases:
  npu1.tiny:
    machine: npu1
    workload: tiles.yaml
    set: {SIZE: 1}
    limit: port
    figure: {published: 152.84, unit: us, grade: high, measure: launch_time, repeats: 16}
  npu2.tiny:
    machine: krackan
    workload: tiles.yaml
    set: {SIZE: 1}
    limit: port
    figure: {published: 86.69, unit: us, grade: high, measure: launch_time, repeats: 16}
  npu1.copy-2mib:
    machine: npu1
    workload: tiles.yaml
    set: {SIZE: 2048}
    limit: port
    figure: {published: 737.85, unit: us, grade: high, measure: launch_time, repeats: 256}
  npu2.copy-2mib:
    machine: krackan
    workload: tiles.yaml
    set: {SIZE: 2048}
    limit: port
    figure: {published: 253.26, unit: us, grade: high, measure: launch_time, repeats: 256}
  npu1.mv-256x8192:
    machine: npu1
    workload: rows.yaml
    set: {ROWS: 1, K: 8192, machine.core.scheduling: peano}
    limit: port
    figure: {published: 1387.7, unit: us, grade: high, measure: launch_time, repeats: 128}
  npu2.mv-256x8192:
    machine: krackan
    workload: rows.yaml
    set: {ROWS: 1, K: 8192, machine.core.scheduling: peano}
    limit: port
    figure: {published: 378.38, unit: us, grade: high, measure: launch_time, repeats: 128}
