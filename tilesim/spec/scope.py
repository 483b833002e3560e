"""A scope has the parameters and loop variables that expressions and `"{NAME}"` may use."""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from copy import copy
from typing import Any, Self

from tilesim.spec.diagnostics import Invalid, invalid, suggest
from tilesim.spec.document import Text
from tilesim.spec.expressions import Quantity, evaluate

MAX_PARAM_CHAIN = 64
MAX_TEXT = 4096

_PLACEHOLDER = re.compile(r"\{\s*(\w+)\s*\}")


class Scope:
    """Parameters are kept as text and resolved on first use, so their order doesn't matter."""

    def __init__(
        self, params: Mapping[str, Text] | None = None, arrays: Mapping[str, Any] | None = None
    ) -> None:
        self.params = dict(params or {})
        self.arrays = arrays or {}  # NumPy arrays, which stand in for the files of their names
        self._variables: dict[str, Quantity] = {}
        self._numbers: dict[str, Quantity] = {}
        self._texts: dict[str, str] = {}
        self._resolving: list[str] = []

    def __contains__(self, name: str) -> bool:
        return name in self.params or name in self._variables

    @property
    def variables(self) -> dict[str, int]:
        """The `for` loops have bound these, the outermost first."""
        return {name: int(quantity.value) for name, quantity in self._variables.items()}

    def binding(self, variables: Mapping[str, Quantity]) -> Self:
        inner = copy(self)
        inner._variables = {**self._variables, **variables}
        return inner

    def quantity(self, text: str) -> Quantity:
        return evaluate(self.text(text), self._lookup)

    def text(self, text: str) -> str:
        """Braces are filled in innermost first, so that one param can pick another: `"{OUT_{DTYPE}}"`."""
        text, count = str(text), 1
        while count and "{" in text:
            text, count = _PLACEHOLDER.subn(lambda match: self.spelling(match[1]), text)
            if len(text) > MAX_TEXT:
                raise ValueError(f"text grows past {MAX_TEXT:,} characters")
        return text

    def spelling(self, name: str) -> str:
        """A name is spelled as its number where it has one, and else in the parameter's own words."""
        if name not in self.params:
            return str(self._lookup(name).value)
        if name not in self._texts:
            words = self._resolve_text(name)
            try:
                value, dimension = self._lookup(name)
                self._texts[name] = words if dimension else str(value)
            except Invalid:
                self._texts[name] = words
        return self._texts[name]

    def _lookup(self, name: str) -> Quantity:
        if name in self._variables:
            return self._variables[name]
        if name not in self.params:
            known = [*self._variables, *self.params]
            raise ValueError(f"`{name}` is not a number, a param or a loop variable{suggest(name, known)}")
        if name not in self._numbers:
            with self._inside(name) as outer:
                self._numbers[name] = outer.quantity(self.params[name])
        return self._numbers[name]

    def _resolve_text(self, name: str) -> str:
        with self._inside(name) as outer:
            return outer.text(self.params[name])

    @contextmanager
    def _inside(self, name: str) -> Iterator[Self]:
        """A parameter's own definition has this scope. Faults in it are reported at that line."""
        where = self.params[name].location
        if name in self._resolving:
            cycle = " -> ".join([*self._resolving[self._resolving.index(name) :], name])
            raise invalid("value", f"params depend on each other: {cycle}", where)
        if len(self._resolving) >= MAX_PARAM_CHAIN:
            raise invalid("limit", f"params refer to each other more than {MAX_PARAM_CHAIN} deep", where)
        outer = copy(self)
        outer._variables = {}
        self._resolving.append(name)
        try:
            yield outer
        except ValueError as error:
            raise invalid("value", f"param `{name}`: {error}", where) from None
        except RecursionError:
            raise invalid("limit", f"param `{name}` is nested too deep", where) from None
        finally:
            self._resolving.pop()
