# `krackan` as measured with 128 bits of LPDDR5X-7500. No second source confirms these totals.
# The probe is that of artlite-project/artlite.
format: 1
name: krackan-lpddr5x
extends: krackan.yaml
chip: Krackan with LPDDR5X-7500 on Linux, at the top clock

interface:
  dram:
    bandwidth: 97.8 GB/s       # measured: the probe's reads; eight channels each way reach only 88.2 GB/s
    read_bandwidth: 97.8 GB/s  # measured: the probe, on sixteen channels
    write_bandwidth: 87.2 GB/s # measured: likewise
    memory_channels:
      count: 8                 # inferred: in channels of 16 bits
      bandwidth: 15 GB/s       # inferred: likewise
      interleave: 256 B        # assumed: as Strix Halo
host:
  launch_time: 56 us           # measured: the probe
