"""A run that failed or stuck is summed up by its cause, which every report puts first."""

from collections.abc import Iterable

from tilesim.analysis.deadlock import Cure, Deadlock
from tilesim.spec.diagnostics import Diagnostic, listing


def failure_of(diagnostics: Iterable[Diagnostic], deadlock: Deadlock | None, cure: Cure | None) -> str | None:
    """Returns one line, or None if there is no error. An error that came before a deadlock is its cause."""
    errors = [each for each in diagnostics if each.severity == "error"]
    if not errors:
        return None
    if deadlock and errors[0].code == "deadlock":
        return f"Deadlock: {_stuck(deadlock)}.{_cured(cure)}"
    first = errors[0].message.partition("\n")[0].rstrip(".:")
    others = sum(each.code != "deadlock" for each in errors[1:])
    more = (
        f" There {'are' if others > 1 else 'is'} {others:,} more error{'s' * (others > 1)}." if others else ""
    )
    return f"{'Deadlock' if deadlock else 'Failed'}: {first}.{more}"


def _stuck(deadlock: Deadlock) -> str:
    if len(deadlock.cause) <= 2:
        return ", while ".join(hop.text for hop in deadlock.cause)
    cycle = f"{listing(hop.actor for hop in deadlock.cause)} wait for each other in a cycle"
    if not deadlock.full:
        return cycle
    return f"{listing(deadlock.full)} {'are' if len(set(deadlock.full)) > 1 else 'is'} full, and {cycle}"


def _cured(cure: Cure | None) -> str:
    if cure is None:
        return ""
    depths = " and ".join(f"{depth} for `{name}`" for name, depth in cure.depths.items())
    return f" A depth of {depths} " + ("cures it." if cure.fits else "would cure it, but doesn't fit.")
