"""This package reads and analyses LLVM's IR as clang prints it. Nothing here knows the kernel IR."""
