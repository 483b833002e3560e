"""Every way to write a kernel becomes one IR, which `vector` reads for values and `schedule` for cycles."""
