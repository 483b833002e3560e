"""This package finds a kernel's cycles on an FPGA card."""
