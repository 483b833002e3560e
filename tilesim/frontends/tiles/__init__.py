"""Memories, locks, descriptors and core steps are written by hand in YAML. This package reads and writes them."""
