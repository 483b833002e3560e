# `npu2` in the powersaver mode.
# The probe is that of artlite-project/artlite.
format: 1
name: npu2-powersaver
extends: npu2.yaml
chip: Krackan or Strix Halo, in the powersaver mode

clock: 792 MHz                 # documented: the probe, and the table of amd/xdna-driver
interface:
  dram:                        # inferred: the probe finds 32 bytes a cycle each way, so these follow the clock
    bandwidth: 33.3 GB/s
    read_bandwidth: 25.3 GB/s
    write_bandwidth: 25.3 GB/s
