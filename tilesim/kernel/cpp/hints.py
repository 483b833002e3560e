"""This module rewrites the loop hints of AMD's two compilers, in preprocessed C++, into what plain clang understands.

A hint to unroll becomes clang's own pragma. A hint of the count becomes a `tilesim::passes`, which counts the
loop's passes, so the hint can be checked whatever LLVM does to the loop. No line changes its number.
"""

import re
from collections import defaultdict
from collections.abc import Iterator
from operator import itemgetter

_HINT = re.compile(
    r"^#pragma[ \t]+(?P<pragma>clang[ \t]+loop|(?:GCC[ \t]+|no)?unroll)\b(?P<options>.*)"
    r"|\[\[\s*(?P<attributes>(?:chess::|using\s+chess).*?)\]\](?!\])",
    re.MULTILINE,
)
_NOT_CODE = re.compile(r"""^#.*|"(?:\\.|[^"\\\n])*"|(?<!\w)'(?:\\.|[^'\\\n])+'""", re.MULTILINE)
_LOOP = re.compile(r"\s*\b(for|while|do)\b")
_OPTION = re.compile(r"(\w+)\s*(\()?")
_COUNTS = {
    "min_iteration_count": "least",
    "min_loop_count": "least",
    "max_iteration_count": "most",
    "max_loop_count": "most",
}


def rewritten(text: str) -> str:
    hints = list(_HINT.finditer(text))
    if not hints:
        return text
    text = _HINT.sub(_blank, text)
    code = _NOT_CODE.sub(_blank, text)
    loops: dict[int, dict[str, str]] = defaultdict(dict)
    for hint in hints:
        preceding = None if hint["pragma"] else _header_before(code, hint.start())
        if start := preceding or _header_after(code, hint.end()):
            loops[start].update(_meaning(hint))
    insertions = [each for start in sorted(loops) for each in _insertions(code, start, loops[start])]
    pieces, done = [], 0
    for place, inserted in sorted(insertions, key=itemgetter(0)):
        pieces += [text[done:place], inserted]
        done = place
    return "".join([*pieces, text[done:]])


def _blank(match: re.Match[str]) -> str:
    return " " * len(match[0])


def _partner(code: str, place: int) -> int:
    """Returns where the parenthesis at `place` is closed, or was opened."""
    step, depth = 1 if code[place] == "(" else -1, 0
    while 0 <= place < len(code):
        depth += (code[place] == "(") - (code[place] == ")")
        if not depth:
            break
        place += step
    return place


def _header_before(code: str, place: int) -> int | None:
    """Returns where the loop starts whose header ends at `place`. Chess takes its hints there."""
    while place and code[place - 1].isspace():
        place -= 1
    if code[place - 1] == ")":
        place = _partner(code, place - 1)
    found = re.search(r"\b(for|while|do)\s*$", code[max(0, place - 200) : place])
    return place - len(found[0]) if found else None


def _header_after(code: str, place: int) -> int | None:
    found = _LOOP.match(code, place)
    return found.start(1) if found else None


def _options(text: str) -> Iterator[tuple[str, str]]:
    place = 0
    while found := _OPTION.search(text, place):
        place = _partner(text, found.start(2)) if found[2] else found.end()
        yield found[1], text[found.end() : place].strip()


def _meaning(hint: re.Match[str]) -> Iterator[tuple[str, str]]:
    """Yields the bounds `least` and `most`, and the options `unroll` and `pipeline` in clang's spelling."""
    if hint["pragma"] and not hint["pragma"].startswith("clang"):
        options = [("no_unroll" if hint["pragma"] == "nounroll" else "unroll_loop", hint["options"].strip())]
    else:
        options = list(_options(hint["attributes"] or hint["options"]))
    for name, value in options:
        if name in _COUNTS and value:
            yield _COUNTS[name], value
        elif name == "no_unroll" or (name, value) == ("unroll", "disable"):
            yield "unroll", "unroll(disable)"
        elif name in ("unroll", "flatten_loop") or (name == "unroll_loop" and value in ("", "*")):
            yield "unroll", "unroll(full)"
        elif name in ("unroll_count", "unroll_loop"):
            yield "unroll", f"unroll_count({value})"
        elif (name, value) == ("pipeline", "disable") or name == "pipeline_initiation_interval":
            yield "pipeline", f"{name}({value})"


def _insertions(code: str, start: int, hint: dict[str, str]) -> Iterator[tuple[int, str]]:
    """Yields what goes before a loop and before its body."""
    options = " ".join(hint[key] for key in ("unroll", "pipeline") if key in hint)
    pragma = f'_Pragma("clang loop {options}") ' if options else ""
    if not hint.keys() & {"least", "most"}:
        yield start, pragma
        return
    bounds = f"unsigned({hint.get('least', 0)}), unsigned({hint.get('most', -1)})"
    yield start, f"if (::tilesim::passes passes_{{{bounds}, __builtin_LINE()}}; false) {{}} else {pragma}"
    body = start + len("do") if code.startswith("do", start) else _partner(code, code.index("(", start)) + 1
    yield body, " if (passes_.count(); false) {} else "
