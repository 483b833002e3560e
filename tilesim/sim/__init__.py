"""The SimPy model: cores, DMA channels, locks, streams, memories and the host."""
