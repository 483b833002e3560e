"""A host drives the Torq NPU and an FPGA card by commands, which this package turns into a Design.

commands      reads the workload
lowering      makes the Design, and asks a `Target` what the device is like
torq, fpga    are the targets
devices       picks the target for a machine
"""
