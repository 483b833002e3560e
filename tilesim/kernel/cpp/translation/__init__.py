"""Turns optimised LLVM IR into the kernel IR."""
