"""This module turns optimised LLVM IR into the kernel IR."""
