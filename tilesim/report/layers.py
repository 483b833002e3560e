"""A design whose layers take turns is reported by layer."""

from collections import Counter, defaultdict

from tilesim.analysis.findings import Findings
from tilesim.analysis.layers import LayerTime
from tilesim.report.layout import number, percent, scaled, table


def layer_table(findings: Findings, most: int | None) -> list[str]:
    """The repeats of a layer share a row. If there are more rows than `most`, the longest are shown, in order."""
    families: dict[str, dict[str, LayerTime]] = defaultdict(dict)
    for name, layer in findings.layers.items():
        if not layer.host_bytes:
            families[layer.family][name] = layer
    loads = {
        name: sum(each.cycles or each.macs for each in group.values()) for name, group in families.items()
    }
    shown = set(sorted(families, key=lambda name: -loads[name])[:most])
    total, clock = sum(layer.cycles or 0 for layer in findings.layers.values()), float(findings.clock or 1)

    def row(family: str) -> list[str]:
        (name, first), group = next(iter(families[family].items())), families[family].values()
        cycles = sum(layer.cycles or 0 for layer in group)
        cells = [
            f"{family} x{len(group)}" if len(group) > 1 else name,
            first.kind,
            "x".join(map(str, first.shape)),
        ]
        cells += str(first.cores), number(sum(layer.dram_bytes for layer in group) / 1024)
        if not cycles:
            return cells
        use = sum((layer.mac_utilisation or 0) * (layer.cycles or 0) for layer in group) / cycles
        bound = Counter(layer.bound for layer in group).most_common(1)[0][0]
        return [*cells, percent(use), scaled(cycles / clock, "s"), percent(cycles / total), bound or ""]

    header = [
        "Layer",
        "kind",
        "result",
        "cores",
        "DRAM kB",
        *(["MAC use", "time", "share", "bound by"] if total else []),
    ]
    lines = table(header, [row(name) for name in families if name in shown], left=(0, 1, 2, 8))
    lines = lines if families else []
    hidden = len(families) - len(shown)
    return lines + [f"and {hidden:,} shorter (--all shows them)"] * bool(hidden)


def host_table(findings: Findings) -> list[str]:
    hosted = [
        [name, layer.kind, f"{layer.host_bytes:,}"]
        for name, layer in findings.layers.items()
        if layer.host_bytes
    ]
    return table(["On the host, untimed", "kind", "bytes"], hosted, left=(0, 1)) if hosted else []
