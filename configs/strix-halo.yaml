# `npu2` as measured on Strix Halo.
# The probe is that of artlite-project/artlite.
format: 1
name: strix-halo
extends: npu2.yaml
chip: Strix Halo on Linux, at the top clock

clock: 1810 MHz                # measured: the probe
interface:
  dram:
    read_efficiency: 0.95      # measured: the probe, on one and two channels
    memory_channels:
      count: 16                # inferred: 256 bits of LPDDR5X-8000, in channels of 16
      bandwidth: 16 GB/s       # inferred: likewise
      interleave: 256 B        # inferred: the probe's rows of 256 B are slow 64 kB apart, and not 256 B further
host:
  launch_time: 49 us           # measured: the probe
