"""This package reads a workload of `layers`, which take turns on the whole array. docs/layers.md is the manual."""
