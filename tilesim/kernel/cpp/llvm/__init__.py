"""LLVM's IR as clang prints it, and what can be worked out from it alone. Nothing here knows the kernel IR."""
