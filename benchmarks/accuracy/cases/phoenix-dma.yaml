# DMA, stream and bank-contention measurements on Phoenix.
format: 1
sources:
  - FIM43-Redeye/xdna-emu@7380bd56 docs/superpowers/findings/2026-07-14-dma-bank-access-width.md
  - FIM43-Redeye/xdna-emu@7380bd56 docs/superpowers/findings/2026-07-14-producer-collision-aiesim-bank-model.md
  - FIM43-Redeye/xdna-emu@7380bd56 docs/superpowers/findings/2026-07-15-memtile-bank-access-width.md
  - FIM43-Redeye/xdna-emu@7380bd56 docs/superpowers/findings/2026-06-27-relay-fill-bd-switch-accept-coupling.md
  - FIM43-Redeye/xdna-emu@7380bd56 docs/superpowers/findings/2026-07-14-dma-memory-pressure-event-semantics.md
cases:
  tile-apart:
    machine: npu1
    workload: banks.yaml
    set: {KERNEL: sparse_accesses, SENT: 16 kB}
    limit: compute
    figures:
      transfer_cycles: {published: 244, unit: cycles, grade: medium, of: send, limit: port}
      core_stall_cycles: {published: 0, unit: cycles, grade: medium}
  tile-same-bank:
    machine: npu1
    workload: banks.yaml
    set: {KERNEL: sparse_accesses}
    limit: compute
    figures:
      transfer_cycles: {published: 244, unit: cycles, grade: medium, of: send, limit: port}
      core_stall_cycles: {published: 32, unit: cycles, grade: medium}
  dense-store-dwell4:
    machine: npu1
    workload: banks.yaml
    limit: compute
    figures:
      core_stall_cycles: {published: 20, unit: cycles, grade: medium}
  dense-store-dwell8:
    machine: npu1
    workload: banks.yaml
    limit: compute
    figures:
      core_stall_cycles: {published: 29, unit: cycles, grade: medium}
  dense-store-dwell16:
    machine: npu1
    workload: banks.yaml
    limit: compute
    figures:
      core_stall_cycles: {published: 46, unit: cycles, grade: medium}
  dense-store-dwell32:
    machine: npu1
    workload: banks.yaml
    limit: compute
    figures:
      core_stall_cycles: {published: 136, unit: cycles, grade: medium}
  memtile-stride4:
    machine: npu1
    workload: memory_tile.yaml
    set: {STRIDE: 1}
    limit: port
    figures:
      transfer_cycles: {published: 251, unit: cycles, grade: high, of: held->y}
  memtile-stride16:
    machine: npu1
    workload: memory_tile.yaml
    set: {STRIDE: 4}
    limit: port
    figures:
      transfer_cycles: {published: 258, unit: cycles, grade: high, of: held->y}
  memtile-stride64:
    machine: npu1
    workload: memory_tile.yaml
    set: {STRIDE: 16}
    limit: port
    figures:
      transfer_cycles: {published: 258, unit: cycles, grade: high, of: held->y}
  memtile-stride256:
    machine: npu1
    workload: memory_tile.yaml
    set: {STRIDE: 64}
    limit: port
    figures:
      transfer_cycles: {published: 258, unit: cycles, grade: high, of: held->y}
  memtile-same-bank:
    machine: npu1
    workload: memory_tile.yaml
    set: {DEPTH: 2, PASSES: 4}
    limit: port
    figures:
      transfer_cycles: {published: 251, unit: cycles, grade: high, of: held->y}
  descriptor-switch:
    machine: npu1
    workload: chain.yaml
    limit: port
    figures:
      gap_cycles: {published: 1, unit: cycles, grade: high, of: receive, sets: dma.descriptor_gap}
  ingress-fill:
    machine: npu1
    workload: tile_to_tile.yaml
    set: {ROW: 2, HELD: 5000}
    limit: port
    figures:
      backpressure_delay: {published: 15, unit: cycles, grade: high, of: send, sets: dma.input_words}
