"""This module takes a user's C++ files through clang's front end, and caches what is made from them."""

import hashlib
import json
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cache, cached_property
from pathlib import Path
from tempfile import TemporaryDirectory

from tilesim.kernel.cpp import clang, hints, lacking
from tilesim.machine.core import Core
from tilesim.native.cache import folder, keep
from tilesim.spec.diagnostics import Location, invalid
from tilesim.spec.frozen import frozen

# What AMD's Peano compiler defines for each generation.
_MACROS = {
    "aie1": ("__AIE_ARCH__=10", "__AIEARCH__=10"),
    "aie2": ("__AIE_ARCH__=20", "__AIEARCH__=20", "__AIE2__"),
    "aie2p": ("__AIE_ARCH__=21", "__AIEARCH__=21", "__AIE2P__"),
}
_LANGUAGE = "-std=c++20", "-O2", "-fno-exceptions", "-fno-rtti", "-fno-math-errno"
# Given constants, LLVM would make these faults into any value at all, and leave nothing to check.
_CHECKS = "array-bounds,integer-divide-by-zero,shift-exponent"
_FRONT_END = (
    *("-g", "-fdebug-compilation-dir=.", "-Xclang", "-debug-forward-template-params"),
    *("-Xclang", "-fexperimental-assignment-tracking=disabled"),
    *("-Xclang", "-disable-llvm-passes"),  # entry.py has work to do first
    *("-Xclang", "-no-enable-noundef-analysis"),  # kernels do pass vectors that are partly undefined
    *("-fno-finite-loops", "-fno-strict-aliasing", "-fno-strict-return", "-ffp-contract=off"),
    "-fno-delete-null-pointer-checks",  # or LLVM would drop an access through one, and what leads to it
    "-fcomplex-arithmetic=improved",  # and so no call of the library
    *(f"-fsanitize={_CHECKS}", f"-fno-sanitize-recover={_CHECKS}", "-fno-sanitize-merge"),
    *("-fno-threadsafe-statics", "-fno-c++-static-destructors", "-fno-stack-protector", "-fdeclspec"),
    *("-Wno-c++11-narrowing", "-Wno-register", "-Wno-missing-template-arg-list-after-template-kw"),
)
_LINE_MARKER = re.compile(rb'^# \d+ "((?:\\.|[^"\\])*)"', re.MULTILINE)
_INCLUDE = re.compile(rb'include\w*\s*\(?\s*["<]([^">\n]+)[">]')


@frozen
class Sources:
    """The first file has the kernel. The others are linked in, if it needs what they define."""

    files: tuple[Path, ...]
    includes: tuple[Path, ...] = ()
    defines: tuple[str, ...] = ()  # NAME or NAME=VALUE


class Unit:
    """A Unit is one file with its flags, for one generation of core. It starts clang only for what isn't cached."""

    def __init__(self, sources: Sources, core: Core, where: Location) -> None:
        self.file, self.where = sources.files[0], where
        self._sources, self._core = sources, core
        self._texts: dict[tuple[str, tuple[Unit, ...]], str] = {}
        if not self.file.is_file():
            raise invalid("file", f"there is no file `{self.file}`", where)

    @cached_property
    def others(self) -> list["Unit"]:
        files = [file for file in self._sources.files if file.resolve() != self.file.resolve()]
        return [Unit(replace(self._sources, files=(file,)), self._core, self.where) for file in files]

    @cached_property
    def runtime(self) -> "Unit":
        return Unit(Sources((clang.HEADERS / "tilesim/runtime.hpp",)), self._core, self.where)

    def compiled(self, appended: str = "", link: tuple["Unit", ...] = ()) -> str:
        """Returns unoptimised LLVM IR of the file, with some C++ after it, and what it needs of other units."""
        if (appended, link) not in self._texts:
            self._texts[appended, link] = self._compile(appended, link)
        return self._texts[appended, link]

    def _compile(self, appended: str, link: tuple["Unit", ...]) -> str:
        with TemporaryDirectory() as scratch:
            flags = ["-S"]
            for number, other in enumerate(link):
                bitcode = Path(scratch, f"{number}.bc")
                bitcode.write_bytes(other._front_end("", ["-c"]))
                flags += ["-Xclang", "-mlink-builtin-bitcode", "-Xclang", str(bitcode)]
            return self._front_end(appended, flags).decode(errors="replace")

    def cached(self, question: object, answer: Callable[[], str]) -> str:
        """Returns what `answer` gave when the same was last asked of the same files and flags."""
        name = _digest(self.fingerprint, question)
        if (stored := _stored(name)) is None:
            _store(name, stored := answer())
        return stored

    @cached_property
    def fingerprint(self) -> str:
        """It changes with the flags, the compiler, our headers, and each file that is included."""
        command = _digest(_toolchain(clang.package(self.where)), Path.cwd(), self.flags)
        files, known = json.loads(_stored(command) or "[[], null]")
        if known != (current := _digest(command, *self._contents(files))):
            files = self._included
            current = _digest(command, *self._contents(files))
            _store(command, json.dumps([files, current]))
        return current

    @cached_property
    def _included(self) -> list[str]:
        """Returns the user's files that the preprocessor read."""
        marked = {_unescaped(name) for name in set(_LINE_MARKER.findall(self._preprocessed))}
        return sorted(filter(clang.is_users, marked))

    def _contents(self, files: list[str]) -> Iterator[object]:
        """Yields each file's bytes, and where else the names that it includes could now be found."""
        for file in map(Path, files):
            with suppress(OSError):
                yield (content := file.read_bytes())
                for name in _INCLUDE.findall(content):
                    homes = file.parent, *self._sources.includes
                    yield [(home / name.decode(errors="replace")).exists() for home in homes]

    @cached_property
    def flags(self) -> list[str]:
        return [*(f"-D{macro}" for macro in self._sources.defines), *self._flags_but_macros]

    @property
    def _flags_but_macros(self) -> list[str]:
        file = str(self.file)
        return [
            *(f"-D{macro}" for macro in ("__AIENGINE__", "__AIECC__", *_MACROS[self._core.architecture])),
            *(f"-I{folder}" for folder in self._sources.includes),
            *("-x", "c++", f"./{file}" if file.startswith(("-", "@")) else file),
        ]

    @cached_property
    def _preprocessed(self) -> bytes:
        return self._preprocess("")

    def _preprocess(self, remedies: str) -> bytes:
        """The user's macros come after our headers, so that one called `N` or `T` leaves those alone."""
        macros = (macro.partition("\n")[0].partition("=") for macro in self._sources.defines)
        lines = [f"#define {name} {value if equals else 1}\n" for name, equals, value in macros]
        with TemporaryDirectory() as scratch:
            defines = Path(scratch, "defines.h")
            defines.write_text("\n".join(['#line 1 "<command line>"', remedies, *lines]), encoding="utf-8")
            # Only with Microsoft's extensions does clang expand the macros in a pragma that it prints.
            flags = ["-E", "-fms-extensions", *_LANGUAGE, *clang.library_flags(self.where)]
            for header in "tilesim/prelude.hpp", str(defines), "tilesim/options.hpp":
                flags += "-include", header
            text = clang.run([*flags, *self._flags_but_macros], self.where)
        return re.sub(
            rb'(?m)^(# \d+ )".*%b.*"' % re.escape(Path(scratch).name.encode()), rb'\1"<command line>"', text
        )

    def _front_end(self, appended: str, flags: list[str]) -> bytes:
        try:
            return self._translate(self._preprocessed, appended, flags)
        except clang.Failure as failure:
            if not (remedies := lacking.remedies(failure.printed)):
                raise
            text = self._preprocess(remedies)
            try:
                result = self._translate(text, appended, flags)
            except clang.Failure as second:
                is_lacking = failure.diagnostics[0].code == "unsupported"
                raise failure if is_lacking else second from None
            self._preprocessed = text
            return result

    def _translate(self, preprocessed: bytes, appended: str, flags: list[str]) -> bytes:
        text = hints.rewritten(preprocessed.decode("latin-1")).encode("latin-1")
        text += f'\n# 1 "<entry>"\n{appended}\n'.encode()
        flags = [*flags, "-emit-llvm", *_LANGUAGE, *_FRONT_END, "-x", "c++-cpp-output", "-"]
        return clang.run(flags, self.where, text)


def _unescaped(name: bytes) -> str:
    return name.decode("unicode_escape").encode("latin-1").decode(errors="surrogateescape")


@cache
def _toolchain(compiler: Path) -> str:
    ours = sorted(file for file in Path(__file__).parent.rglob("*") if file.suffix in (".py", ".h", ".hpp"))
    program = next(compiler.glob("zig*")).stat()
    return _digest(program.st_size, compiler, clang.HEADERS, *(file.read_bytes() for file in ours))


def _digest(*parts: object) -> str:
    digest = hashlib.sha256()
    for part in parts:
        digest.update(hashlib.sha256(part if isinstance(part, bytes) else ascii(part).encode()).digest())
    return digest.hexdigest()[:32]


def _store(name: str, text: str) -> None:
    content = text.encode()
    keep(f"{name}.txt", _digest(name, content).encode() + b"\n" + content)


def _stored(name: str) -> str | None:
    """Returns None if the cache lacks it, or has it damaged."""
    with suppress(OSError):
        digest, _, content = (folder() / f"{name}.txt").read_bytes().partition(b"\n")
        if digest == _digest(name, content).encode():
            return content.decode()
    return None
