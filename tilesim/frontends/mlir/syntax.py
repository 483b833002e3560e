"""Splits MLIR's text into operations, blocks and regions. It knows no dialect.

An operation's own syntax is left as a row of words and bracketed groups, for its decoder to match.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import pairwise
from pathlib import Path

from tilesim.spec.diagnostics import Diagnostic, Invalid, Location, invalid
from tilesim.spec.text import read_text

MAX_BYTES = 32 * 2**20
MAX_TOKENS = 2_000_000
MAX_DEPTH = 64

_TOKEN = re.compile(
    r"""(?:[ \t]|//[^\n]*)*+
        ( \n | -> | @?"(?:[^"\\\n]|\\.)*+"
        | [-+]?\d+\.\d*(?:[eE][-+]?\d+)?
        | %[\w.$-]+(?:\#\d+)?
        | [-+@^\#!]?[\w.$?*]+
        | . | $ )""",
    re.VERBOSE | re.ASCII,
)
_NAME = re.compile(r'[a-z_]\w*(\.\w+)+|module|return|call|"[a-z_]\w*(\.\w+)+"', re.ASCII)
_ALIAS = re.compile(r"^([#!]\w+) = (?!loc\b)(.*)", re.ASCII | re.MULTILINE)
_CLOSERS = {"(": ")", "[": "]", "{": "}", "<": ">"}
_CLOSING = frozenset(_CLOSERS.values())


@dataclass(eq=False, slots=True)
class Group:
    """A group is all that lies between a pair of brackets."""

    bracket: str
    items: list["Item"] = field(default_factory=list)
    lines: list[int] = field(default_factory=list)  # of each item


Item = str | Group
Items = Sequence[Item]


@dataclass(eq=False)
class Block:
    label: str | None
    arguments: Items
    operations: list["Operation"]


Region = list[Block]


@dataclass(eq=False)
class Operation:
    """`items` is the text after the name, without the attributes and the regions."""

    name: str
    results: tuple[str, ...]
    items: list[Item]
    attributes: dict[str, Items]
    regions: list[Region]
    location: Location

    def walk(self) -> Iterator["Operation"]:
        """Yields this operation, and then all those within it."""
        yield self
        for inner in self.inner():
            yield from inner.walk()

    def inner(self) -> Iterator["Operation"]:
        return (op for region in self.regions for block in region for op in block.operations)

    def error(self, message: str, code: str = "value") -> Invalid:
        return invalid(code, message, self.location)

    def malformed(self) -> Invalid:
        return self.error(f"this is not a form of `{self.name}` that tilesim knows", "syntax")


def read_operations(path: Path) -> list[Operation]:
    return parse(read_text(path, MAX_BYTES), str(path))


@lru_cache(maxsize=1)  # A search builds one file many times.
def parse(text: str, file: str) -> list[Operation]:
    """Returns the operations at the top of a file."""
    top = _grouped(text, file)
    return [op for block in _region(top, file) for op in block.operations]


def split(items: Items) -> list[Items]:
    """Returns the parts between commas."""
    commas = [n for n, item in enumerate(items) if item == ","]
    return [items[start + 1 : stop] for start, stop in pairwise([-1, *commas, len(items)])] if items else []


def words(items: Items) -> Iterator[str]:
    for item in items:
        if isinstance(item, Group):
            yield from words(item.items)
        else:
            yield item


def is_value(item: Item) -> bool:
    return isinstance(item, str) and item.startswith("%")


def written(items: Items, most: int = 60) -> str:
    """Returns the items as text for a message."""
    text = ""
    for item in items[:most]:
        text += item if isinstance(item, str) else item.bracket + written(item.items) + _CLOSERS[item.bracket]
    return text if len(text) <= most else text[:most] + "..."


def _tokens(text: str) -> Iterator[str]:
    """An alias of a type or an attribute stands for the rest of the line that defines it."""
    aliases = dict(_ALIAS.findall(text))
    for match in _TOKEN.finditer(_ALIAS.sub("", text)):
        if match[1] in aliases:
            yield from (inner[1] for inner in _TOKEN.finditer(aliases[match[1]]))
        else:
            yield match[1]


def _grouped(text: str, file: str) -> Group:
    group, line = Group("{"), 1
    enclosing: list[Group] = []
    for count, token in enumerate(_tokens(text)):
        if count > MAX_TOKENS:
            raise _past_limit(f"the file has over {MAX_TOKENS:,} words", Location(file, line), MAX_TOKENS)
        if token == "\n":
            line += 1
        elif token in _CLOSERS:
            if len(enclosing) == MAX_DEPTH:
                raise _past_limit(f"brackets nest over {MAX_DEPTH} deep", Location(file, line), MAX_DEPTH)
            enclosing.append(group)
            group.lines.append(line)
            inner = Group(token)
            group.items.append(inner)
            group = inner
        elif token in _CLOSING:
            if not enclosing or token != _CLOSERS[group.bracket]:
                opened = (
                    f"; the `{group.bracket}` of line {enclosing[-1].lines[-1]} is open" if enclosing else ""
                )
                raise invalid("syntax", f"this `{token}` closes nothing{opened}", Location(file, line))
            group = enclosing.pop()
        elif token == '"':
            raise invalid("syntax", "this string never ends", Location(file, line))
        elif token:
            group.items.append(token)
            group.lines.append(line)
    if enclosing:
        where = Location(file, enclosing[-1].lines[-1])
        raise invalid("syntax", f"this `{group.bracket}` is never closed; is the file cut short?", where)
    return group


def _past_limit(message: str, where: Location, limit: int) -> Invalid:
    return Invalid(Diagnostic("limit", message, where, limit + 1, limit))


def _region(group: Group, file: str) -> Region:
    """An operation has no terminator: it ends where the next operation or label starts."""
    items, blocks = group.items, [Block(None, (), [])]
    starts = list(_starts(items))
    if items and (not starts or starts[0][0] > 0):
        message = f"expected an operation, found `{written(items[:1])}`"
        raise invalid("syntax", message, Location(file, group.lines[0]))
    for (start, named), (stop, _) in pairwise([*starts, (len(items), 0)]):
        name, rest, where = str(items[named]), items[named + 1 : stop], Location(file, group.lines[start])
        if name.startswith("^"):
            blocks.append(Block(name, _block_arguments(rest, where), []))
        elif not name.startswith(("#", "!")):
            blocks[-1].operations.append(_operation(name, _results(items[start:named], where), rest, where))
    return blocks[1:] if len(blocks) > 1 and not blocks[0].operations else blocks


def _starts(items: Items) -> Iterator[tuple[int, int]]:
    """Yields where each operation, label or alias starts, and where its name is."""
    for n, item in enumerate(items):
        if not isinstance(item, str):
            continue
        match items[n + 1 : n + 3] if item[0] in "^#!" else None:
            case [":", *_] | [Group("("), ":"] if item[0] == "^":
                yield n, n
            case ["=", *_] if item[0] != "^":
                yield n, n
            case None if _NAME.fullmatch(item):
                yield _first_result(items, n), n


def _first_result(items: Items, named: int) -> int:
    start, separator = named, "="
    while start > 1 and items[start - 1] == separator:
        value = start - 4 if start > 3 and items[start - 3] == ":" else start - 2
        value = start - 2 if is_value(items[start - 2]) else value
        if not is_value(items[value]):
            break
        start, separator = value, ","
    return start


def _results(items: Items, where: Location) -> tuple[str, ...]:
    """`%v:2` names two results, `%v#0` and `%v#1`."""
    names: list[str] = []
    for part in split(items[:-1]):
        match part:
            case [str(name)] | [str(name), ":", "1"]:
                names.append(name)
            case [str(name), ":", str(count)] if count.isascii() and count.isdigit() and len(count) < 4:
                names += [name, *(f"{name}#{n}" for n in range(1, int(count)))]
            case _:
                raise invalid("syntax", f"`{written(part)}` doesn't name a result", where)
    return tuple(names)


def _block_arguments(items: Items, where: Location) -> Items:
    match items:
        case [":"]:
            return ()
        case [Group("(", arguments), ":"]:
            return _without_locations(arguments)
    raise invalid("syntax", "expected an operation after this label", where)


def _operation(name: str, results: tuple[str, ...], items: Items, where: Location) -> Operation:
    op = Operation(name, results, [], {}, [], where)
    for previous, item in pairwise([name, *_without_locations(items)]):
        match item:
            case Group("{") if previous != "attributes" and _is_region(item):
                op.regions.append(_region(item, where.file))
            case Group("{", entries):
                op.attributes |= _attributes(entries, op)
            case Group("[", [Group("{"), *_]):
                op.regions += [_region(inner, where.file) for inner in item.items if isinstance(inner, Group)]
            case _ if item != "attributes":
                op.items.append(item)
    return op


def _is_region(group: Group) -> bool:
    match group.items[:2]:
        case []:
            return True
        case [str(first), *rest] if _NAME.fullmatch(first):
            return rest not in (["="], [","])
        case [str(first), *_]:
            return first[0] in "%^"
    return False


def _attributes(entries: Items, op: Operation) -> Iterator[tuple[str, Items]]:
    for entry in split(entries):
        match entry:
            case [str(key)]:
                yield key.strip('"'), ["true"]
            case [str(key), "=", *value] if value:
                yield key.strip('"'), value
            case _:
                raise op.error(f"`{written(entry)}` is neither an attribute nor an operation", "syntax")


def _without_locations(items: Items) -> list[Item]:
    """Drops the `loc(...)` of a file that was printed with debug information, and the `#0` of a first result."""
    kept: list[Item] = []
    for item in items:
        if isinstance(item, str):
            kept.append(item.removesuffix("#0") if item[0] == "%" else item)
        elif kept and kept[-1] == "loc" and item.bracket == "(":
            kept.pop()
        elif item.bracket == "{":
            kept.append(item)
        else:
            kept.append(Group(item.bracket, _without_locations(item.items)))
    return kept
