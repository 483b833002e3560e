"""A host drives the Torq NPU and an FPGA card by commands, which this package turns into a Design."""
