# `npu2` as measured on Krackan.
# The probe is that of artlite-project/artlite. Its totals for DRAM are assumed to be Strix Halo's.
format: 1
name: krackan
extends: npu2.yaml
chip: Krackan on Linux, at the top clock

clock: 1808 MHz                # measured: the probe
