"""A cycle-level simulator of VLIW SIMD tile arrays."""
