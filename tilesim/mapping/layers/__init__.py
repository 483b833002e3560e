"""Layers take turns on the whole array, and their tensors and weights wait in DRAM. docs/layers.md is the manual.

network            describes the layers
storage            gives each tensor its place in DRAM
products, rows     cut a layer into blocks, which is a `plan`
grid, programs     build the array's fixed routes, and what its cores and channels run for each plan
host               queues the transfers to and from DRAM
lower              does all of that, in order
"""
