"""The VLIW core as a table: slots, latencies, multiplier shapes and registers."""

from tilesim.spec.schema import Bytes, Schema


class Core(Schema):
    program_memory: Bytes
