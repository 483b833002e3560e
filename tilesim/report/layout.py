"""These functions lay out tables and numbers in plain text."""

from collections.abc import Sequence


def table(header: Sequence[str], rows: Sequence[Sequence[str]], left: Sequence[int] = (0,)) -> list[str]:
    """Columns are right-aligned, but for those in `left`."""
    widths = [max(map(len, column)) for column in zip(header, *rows, strict=True)]
    return [
        "  ".join(
            cell.ljust(width) if n in left else cell.rjust(width)
            for n, (cell, width) in enumerate(zip(row, widths, strict=True))
        ).rstrip()
        for row in (header, *rows)
    ]


def percent(share: float | None) -> str:
    if not share:
        return "-"
    return "<0.1%" if share < 0.0005 else f"{share:.1%}"


def number(value: float | None) -> str:
    return "-" if value is None else f"{value:,.0f}" if value >= 100 or value % 1 == 0 else f"{value:.3g}"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def scaled(value: float, unit: str) -> str:
    """Adds an SI prefix: `1.25 GHz`, `8.192 us`."""
    prefixes = {"T": 1e12, "G": 1e9, "M": 1e6, "k": 1e3, "": 1, "m": 1e-3, "u": 1e-6}
    prefix, scale = next(((p, s) for p, s in prefixes.items() if value >= s), ("n", 1e-9))
    return f"{value / scale:.4g} {prefix}{unit}"
