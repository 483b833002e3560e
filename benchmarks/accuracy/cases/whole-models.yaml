# Whole models.
# Only the stream of weights is rebuilt: 1,236 million at 5 bits and 67 MB of keys and values, or a file of 808 MB.
format: 1
sources:
  - Xilinx/mlir-air@98c63fae history.ndjson
  - artlite-project/artlite@c92846f1 docs/models/llama3.md
cases:
  air.llama-1b-q4.decode:
    machine: krackan
    workload: dram.yaml
    set: {LANES: 8, WRITTEN: 1}
    limit: port
    figure: {published: 62.86, unit: tokens/s, grade: medium, measure: launch_rate, repeats: 1600, work: 1}
  artlite.llama-1b-q4.decode:
    machine: strix-halo
    workload: dram.yaml
    set: {LANES: 8, WRITTEN: 1}
    limit: port
    figure: {published: 14.8, unit: ms, grade: medium, measure: launch_time, repeats: 1541}
