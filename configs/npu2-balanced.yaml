# `npu2` in the balanced mode.
# The probe is that of artlite-project/artlite.
format: 1
name: npu2-balanced
extends: npu2.yaml
chip: Krackan or Strix Halo, in the balanced mode

clock: 1267 MHz                # documented: the probe, and the table of amd/xdna-driver
interface:
  dram:                        # inferred: the probe finds 32 bytes a cycle each way, so these follow the clock
    bandwidth: 53.3 GB/s
    read_bandwidth: 40.5 GB/s
    write_bandwidth: 40.5 GB/s
