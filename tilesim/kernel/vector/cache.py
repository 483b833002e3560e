"""Turns generated source into a native function, through a cache of object files on disk.

A warm load needs only LLVM's linker, and so spares a run numba's start-up.
"""

import ctypes
import hashlib
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any
from uuid import uuid4

import llvmlite
from llvmlite import binding

_SYMBOL = "tilesim_kernel"
_SIGNATURE = ctypes.PYFUNCTYPE(ctypes.c_int64)  # declaring the argument would have each call convert it
_DIGEST_BYTES = hashlib.sha256().digest_size


def folder() -> Path:
    if chosen := os.environ.get("TILESIM_CACHE"):
        return Path(chosen)
    if base := os.environ.get("LOCALAPPDATA" if sys.platform == "win32" else "XDG_CACHE_HOME"):
        return Path(base, "tilesim")
    return Path.home() / ("Library/Caches" if sys.platform == "darwin" else ".cache") / "tilesim"


@cache
def native(source: str) -> Callable[[object], int]:
    """The source's `kernel`, which takes a `ctypes.byref` to its frame."""
    name = hashlib.sha256(_toolchain() + source.encode()).hexdigest()[:32]
    owner, address = _load(name) or _build(name, source)
    function: Any = _SIGNATURE(address)
    function.owner = owner  # the code lives as long as this does
    return function  # type: ignore[no-any-return]


@cache
def _toolchain() -> bytes:
    """Everything besides the source that the machine code depends on."""
    package = Path(__file__).parents[2]
    files = [
        f"kernel/vector/{name}.py"
        for name in ("registers", "conversions", "arithmetic", "lanes", "products", "intrinsics")
    ]
    files += ["kernel/elements.py", "kernel/ir.py", "machine/dtypes.py"]
    host = [
        binding.get_process_triple(),
        binding.get_host_cpu_name(),
        binding.get_host_cpu_features().flatten(),
    ]
    return repr([llvmlite.__version__, *host]).encode() + b"".join((package / f).read_bytes() for f in files)


@cache
def _linker() -> Any:
    binding.initialize_native_target()
    binding.initialize_native_asmprinter()
    return binding.create_lljit_compiler()


def _load(name: str) -> tuple[object, int] | None:
    with suppress(OSError, RuntimeError):
        stored = (folder() / f"{name}.o").read_bytes()
        digest, code = stored[:_DIGEST_BYTES], stored[_DIGEST_BYTES:]
        if digest == _digest(name, code):
            library = binding.JITLibraryBuilder().add_object_img(code).add_current_process()
            linked = library.export_symbol(_SYMBOL).link(_linker(), f"{name}-{uuid4().hex}")
            return linked, linked[_SYMBOL]
    return None


def _build(name: str, source: str) -> tuple[object, int]:
    from tilesim.kernel.vector.intrinsics import compile_source

    with _uninterrupted():
        function, code = compile_source(source, f"{name}.py", _SYMBOL)
        _keep(f"{name}.py", source.encode())  # only for people to read
        _keep(f"{name}.o", _digest(name, code) + code)
    return function, function.address


@contextmanager
def _uninterrupted() -> Iterator[None]:
    """Holds Ctrl-C back until the end. Raised in one of LLVM's callbacks, it would be printed and lost."""
    if threading.current_thread() is not threading.main_thread() or not callable(
        signal.getsignal(signal.SIGINT)
    ):
        yield
        return
    held: list[int] = []
    handler = signal.signal(signal.SIGINT, lambda number, _: held.append(number))
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, handler)
        if held:
            signal.raise_signal(signal.SIGINT)


def _digest(name: str, code: bytes) -> bytes:
    return hashlib.sha256(name.encode() + code).digest()


def _keep(name: str, content: bytes) -> None:
    """Write a whole file or none, even beside another run. A cache that can't be written is only slower."""
    with suppress(OSError, RuntimeError):
        folder().mkdir(parents=True, exist_ok=True)
        draft = folder() / f"{name}.{uuid4().hex}.tmp"
        try:
            draft.write_bytes(content)
            draft.replace(folder() / name)
        finally:
            draft.unlink(missing_ok=True)
