"""A few words say how one draft differs from another."""

from tilesim.graph.model import Buffer
from tilesim.report.layout import counted
from tilesim.search.rewrites.depths import has_blocks
from tilesim.search.rewrites.draft import Draft


def changes(old: Draft, new: Draft, added: bool = True) -> dict[str, str]:
    """Describes each family that differs. The buffers that rewrites add are left out, unless they are asked for."""
    before, words = _features(old), dict[str, list[str]]()
    for (name, feature), text in _features(new).items():
        if before.get((name, feature)) != text and (added if feature == "made" else name in old.families):
            words.setdefault(name, []).append(text)
    return {name: ", ".join(texts) for name, texts in words.items()}


def _features(draft: Draft) -> dict[tuple[str, str], str]:
    features = {}
    for name, family in draft.families.items():
        nodes = list(family.nodes.values())
        if family.section == "kernels":
            cores = len({node.at or node for node in nodes})
            features[name, "copies"] = f"x{len(nodes)}" + (
                f" on {counted(cores, 'core')}" if cores < len(nodes) else ""
            )
            if isinstance(given := family.changes.get("with") or family.changes.get("defines"), dict):
                resized = {key: value for key, value in given.items() if type(value) in (int, list)}
                features[name, "with"] = ", ".join(f"{key} {value}" for key, value in resized.items())
            ends = (
                end for link in draft.links for end in link.ends if end.node in nodes[:1] and has_blocks(end)
            )
            features |= {
                (name, end.name): f"{end.operand.name} depth {end.depth}" for end in ends if end.operand
            }
            features |= (
                {(name, "at"): "on a shared core"} if "at" in family.changes and cores == len(nodes) else {}
            )
        elif family.section != "buffers":
            features[name, "ports"] = f"over {counted(max(map(draft.streams, nodes), default=0), 'port')}"
        elif nodes and isinstance(nodes[0], Buffer):
            features[name, "depth"] = f"depth {nodes[0].depth}"
            features |= {(name, "size"): f"in bands of {nodes[0].size:,}"} if "size" in family.changes else {}
            features |= {(name, "made"): f"x{len(nodes)}"} if family.entry is None and family.remark else {}
    return features
