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
host:
  launch_time: 49 us           # measured: the probe
