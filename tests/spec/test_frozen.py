"""`@frozen` compares, hashes and shows an instance as a frozen dataclass does."""

from dataclasses import dataclass, field, replace
from itertools import product

import pytest

from tilesim.spec.frozen import frozen


def instances(decorator):
    @decorator
    class Nothing:
        pass

    @decorator
    class One:
        first: int
        note: str = field(default="", compare=False)

    @decorator
    class Other(One):
        pass

    @decorator
    class Two(One):
        second: int = field(default=0, repr=False)

    return [
        Nothing(),
        Nothing(),
        One(1),
        One(1, "x"),
        One(2),
        Other(1),
        Two(1),
        replace(Two(1), second=3),
        Two(1),
    ]


@pytest.mark.parametrize("eq", [True, False])
def test_it_behaves_as_the_standard_one(eq):
    ours, theirs = instances(frozen(eq=eq)), instances(dataclass(frozen=True, eq=eq))
    assert [*map(repr, ours)] == [*map(repr, theirs)]
    assert [a == b for a, b in product(ours, ours)] == [a == b for a, b in product(theirs, theirs)]
    assert len(set(ours)) == len(set(theirs))
