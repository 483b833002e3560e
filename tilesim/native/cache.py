"""Native functions come through a cache of object files on disk.

A warm load needs only LLVM's linker, and so spares a run the compilers' start-up.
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

SYMBOL = "tilesim_kernel"
_DIGEST_BYTES = hashlib.sha256().digest_size


def folder() -> Path:
    if chosen := os.environ.get("TILESIM_CACHE"):
        return Path(chosen)
    if base := os.environ.get("LOCALAPPDATA" if sys.platform == "win32" else "XDG_CACHE_HOME"):
        return Path(base, "tilesim")
    return Path.home() / ("Library/Caches" if sys.platform == "darwin" else ".cache") / "tilesim"


def linked(
    key: bytes, build: Callable[[], bytes], arguments: int, what: str = "a kernel"
) -> Callable[..., int]:
    """Returns the function `SYMBOL` of an object file. `key` holds all that `build` makes that from."""
    name = name_of(key)
    if (code := _stored(name)) is None:
        with uninterrupted(), shown(f"Compiling {what}, which later runs will find cached"):
            code = build()
            keep(f"{name}.o", _digest(name, code) + code)
    builder = binding.JITLibraryBuilder().add_object_img(code).add_current_process()
    library = builder.export_symbol(SYMBOL).link(_linker(), f"{name}-{uuid4().hex}")
    function: Any = ctypes.PYFUNCTYPE(ctypes.c_int64, *[ctypes.c_int64] * arguments)(library[SYMBOL])
    function.library = library  # The code lives as long as this does.
    return function  # type: ignore[no-any-return]


def host_machine() -> Any:
    _linker()
    # Left to itself, LLVM splits x86's dot product into a multiply and an add, to shorten a chain of them.
    features = binding.get_host_cpu_features()
    is_dot_fast = features.get("avx512vnni") or features.get("avxvnni")
    tuning = ",+fast-dpwssd" if is_dot_fast and binding.llvm_version_info >= (19,) else ""
    return binding.Target.from_triple(binding.get_process_triple()).create_target_machine(
        cpu=binding.get_host_cpu_name(), features=features.flatten() + tuning, jit=True
    )


def name_of(key: bytes) -> str:
    return hashlib.sha256(_host() + key).hexdigest()[:32]


@cache
def _host() -> bytes:
    cpu = binding.get_host_cpu_name(), binding.get_host_cpu_features().flatten()
    return repr([llvmlite.__version__, binding.get_process_triple(), *cpu]).encode()


@cache
def _linker() -> Any:
    binding.initialize_native_target()
    binding.initialize_native_asmprinter()
    return binding.create_lljit_compiler()


def _stored(name: str) -> bytes | None:
    with suppress(OSError, RuntimeError):
        stored = (folder() / f"{name}.o").read_bytes()
        if stored[:_DIGEST_BYTES] == _digest(name, stored[_DIGEST_BYTES:]):
            return stored[_DIGEST_BYTES:]
    return None


@contextmanager
def uninterrupted() -> Iterator[list[int]]:
    """Holds Ctrl-C back in a list until the end. Raised in a callback from native code, it would be lost."""
    if threading.current_thread() is not threading.main_thread() or not callable(
        signal.getsignal(signal.SIGINT)
    ):
        yield []
        return
    held: list[int] = []
    handler = signal.signal(signal.SIGINT, lambda number, _: held.append(number))
    try:
        yield held
    finally:
        signal.signal(signal.SIGINT, handler)
        if held:
            signal.raise_signal(signal.SIGINT)


@contextmanager
def shown(text: str) -> Iterator[None]:
    """A terminal shows the text until the work is done."""
    is_seen = sys.stderr is not None and sys.stderr.isatty()
    if is_seen:
        print(f"\r{text}", end="", file=sys.stderr, flush=True)
    try:
        yield
    finally:
        if is_seen:
            print(f"\r{' ' * len(text)}\r", end="", file=sys.stderr, flush=True)


def _digest(name: str, code: bytes) -> bytes:
    return hashlib.sha256(name.encode() + code).digest()


def keep(name: str, content: bytes) -> None:
    """Writes a whole file or none, even beside another run. A cache that can't be written is only slower."""
    with suppress(OSError, RuntimeError):
        folder().mkdir(parents=True, exist_ok=True)
        draft = folder() / f"{name}.{uuid4().hex}.tmp"
        try:
            draft.write_bytes(content)
            draft.replace(folder() / name)
        finally:
            draft.unlink(missing_ok=True)
