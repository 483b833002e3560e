"""A sketch, a hand-written core and the host each have a list of steps, which is read into operations."""

from collections.abc import Callable, Iterator, Mapping
from typing import Annotated

from tilesim.design.ops import Acquire, Delay, Loop, Op, Ops, Release
from tilesim.spec.diagnostics import Location, invalid, listing, suggest
from tilesim.spec.document import Items, Node, Table, Text
from tilesim.spec.names import Budget, copies
from tilesim.spec.schema import Count, Natural, Raw, Schema, describe, or_word, read
from tilesim.spec.scope import Scope

Verb = Callable[[Table, Scope], list[Op]]
Resolver = Callable[[str, Scope, Location], str]
Times = Annotated[int | None, or_word("forever", least=0)]


class _Group(Schema):
    repeat: Times = 1
    steps: Raw


class _Cycles(Schema):
    cycles: Natural


def read_steps(node: Node, scope: Scope, verbs: Mapping[str, Verb], budget: Budget) -> Ops:
    """`repeat` keeps a loop; `for` unrolls one, so that its steps can differ."""
    if not isinstance(node, Items):
        raise invalid("value", f"`steps` is a list, not {describe(node)}", node.location)
    steps: list[Op] = []
    for item in node:
        for _, table, inner in copies(item, scope, budget):
            if not isinstance(table, Table) or not table:
                raise invalid(
                    "value", f"a step looks like `cycles: 100`, not {describe(table)}", item.location
                )
            if "steps" in table or ("repeat" in table and not verbs.keys() & table.keys()):
                group = read(_Group, table, inner)
                body = read_steps(group.steps, inner, verbs, budget)
                steps += body if group.repeat == 1 else [Loop(group.repeat, body)]
            else:
                steps += _verb(table, verbs)(table, inner)
    return tuple(steps)


def _verb(table: Table, verbs: Mapping[str, Verb]) -> Verb:
    found = [key for key in table if key in verbs]
    if len(found) > 1:
        raise invalid("value", f"a step does one thing; give {listing(found)} a `-` each", table.location)
    if not found:
        key = next(iter(table))
        raise invalid(
            "unknown-key", f"unknown step `{key}`{suggest(key, [*verbs, 'repeat'])}", table.location
        )
    return verbs[found[0]]


def delay(table: Table, scope: Scope) -> list[Op]:
    return [Delay(read(_Cycles, table, scope).cycles)]


def lock_verbs(resolve: Resolver, *options: str) -> dict[str, Verb]:
    """`acquire` and `release` act on whatever `resolve` finds: ports or locks."""

    def verb(word: str, kind: type[Acquire] | type[Release]) -> Verb:
        def steps(table: Table, scope: Scope) -> list[Op]:
            if extra := table.without(word, *options):
                key = next(iter(extra))
                raise invalid("unknown-key", f"`{word}` takes no `{key}`", table.where(key))
            every = read(Count, table["every"], scope, "every") if "every" in table else 1
            return [
                kind(*credit, every, location=table.location)
                for credit in credits(table[word], scope, resolve)
            ]

        return steps

    return {"acquire": verb("acquire", Acquire), "release": verb("release", Release)}


def credits(node: Node, scope: Scope, resolve: Resolver) -> Iterator[tuple[str, int]]:
    """Yields names with counts, from `a`, `[a, b]` or `{a: 2}`."""
    if isinstance(node, Text):
        yield resolve(node, scope, node.location), 1
    elif isinstance(node, Items):
        for item in node:
            yield from credits(item, scope, resolve)
    else:
        for name, count in node.items():
            yield resolve(name, scope, node.where(name)), read(Count, count, scope, name)
