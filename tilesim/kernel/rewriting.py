"""A pass over the kernel IR changes it one statement at a time."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from tilesim.kernel.ir import Branch, Loop, Statement


def rewritten(body: Sequence[Statement], change: Callable[[Statement], Statement]) -> tuple[Statement, ...]:
    """Applies `change` to every statement, inner ones first."""

    def rebuilt(statement: Statement) -> Statement:
        if isinstance(statement, Branch):
            statement = replace(statement, otherwise=rewritten(statement.otherwise, change))
        if isinstance(statement, Branch | Loop):
            statement = replace(statement, body=rewritten(statement.body, change))
        return change(statement)

    return tuple(map(rebuilt, body))
