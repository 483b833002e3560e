# `npu2` as measured on Strix Point, with two DDR5-5600 modules.
# The probe is that of artlite-project/artlite.
format: 1
name: strix
extends: npu2.yaml
chip: Strix Point with DDR5-5600 on Windows, at the top clock

clock: 1809 MHz                # measured: the probe
interface:
  dram:
    bandwidth: 53.4 GB/s       # measured: the probe
    read_bandwidth: 53.2 GB/s  # measured: the probe
    write_bandwidth: 39.9 GB/s # measured: the probe
    read_efficiency: 0.74      # measured: the probe, on two channels
    memory_channels:
      count: 4                 # inferred: each module has two, of 32 bits
      bandwidth: 22.4 GB/s     # inferred: likewise
      interleave: 256 B        # assumed: as Strix Halo
host:
  launch_time: 94 us           # measured: the probe; 58 us in the turbo mode
