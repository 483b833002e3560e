# `npu2` as measured on Krackan, where its memory is not known.
# It keeps the DRAM rates of `npu2`: on the Krackans of AMD's nightly runs, whole designs read at 43 to 53 GB/s.
# The probe is that of artlite-project/artlite.
format: 1
name: krackan
extends: npu2.yaml
chip: Krackan on Linux, at the top clock, with DRAM at about 57 GB/s

clock: 1808 MHz                # measured: the probe
