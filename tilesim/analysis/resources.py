"""This module counts what a Design takes of the machine."""

from collections import defaultdict

from tilesim.design.tables import Design, Usage
from tilesim.machine.device import Device
from tilesim.spec.frozen import frozen


@frozen
class Resources:
    compute_tiles: int  # whose cores run something
    memory_tiles: int  # that hold buffers
    borrowed_tiles: int  # compute tiles that only lend their memory
    memory_bytes: int


@frozen
class Use:
    """A use sums one resource over all the tiles of a kind that take any of it."""

    tile_kind: str
    resource: str
    tiles: int
    total: int
    fullest: Usage


def count_resources(design: Design, machine: Device) -> Resources:
    cores = {actor.tile for actor in design.actors.values() if actor.kind == "core"}
    memories = [usage for usage in design.usage if usage.resource == "memory"]
    return Resources(
        compute_tiles=len(cores),
        memory_tiles=sum(usage.tile.row in machine.memory_rows for usage in memories),
        borrowed_tiles=sum(
            usage.tile.row in machine.compute_rows and usage.tile not in cores for usage in memories
        ),
        memory_bytes=sum(usage.used for usage in memories),
    )


def uses(design: Design, machine: Device) -> list[Use]:
    groups: dict[tuple[str, str], list[Usage]] = defaultdict(list)
    for usage in design.usage:
        groups["switch" if usage.in_switch else machine.kind_name(usage.tile), usage.resource].append(usage)
    return [
        Use(
            *key,
            len(group),
            sum(usage.used for usage in group),
            max(group, key=lambda u: u.used / u.available),
        )
        for key, group in sorted(groups.items(), key=lambda item: item[0][0])
    ]
