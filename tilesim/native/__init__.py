"""This package makes and caches native code: it links object files, and compiles a small part of Python."""
