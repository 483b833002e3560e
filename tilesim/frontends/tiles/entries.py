"""These are the keys of hand-written parts. docs/by-hand.md says what each means."""

from fractions import Fraction
from typing import Annotated, Literal, Self

from pydantic import Field, ValidationInfo, model_validator

from tilesim.design.patterns import Counts
from tilesim.formats.arrays import ArrayField
from tilesim.machine.dtypes import DTypeField
from tilesim.machine.model import DmaDirection, Tile
from tilesim.spec.diagnostics import invalid
from tilesim.spec.document import Items, Node
from tilesim.spec.schema import (
    Bytes,
    Count,
    Flag,
    Natural,
    OneOrMore,
    Raw,
    ReadBy,
    Schema,
    Seconds,
    one_of,
    or_word,
    read,
    scalar,
    scope_of,
)
from tilesim.spec.scope import Scope


def _tile(node: Node, info: ValidationInfo) -> Tile:
    if not isinstance(node, Items) or len(node) != 2:
        raise ValueError("expected `[column, row]`")
    return Tile(*(read(Natural, item, scope_of(info), "at") for item in node))


def _rounds(text: str, scope: Scope) -> Fraction | None:
    return None if scope.text(text).lower() == "forever" else scope.quantity(text).value


At = Annotated[Tile, ReadBy(_tile)]
Reference = Annotated[str, scalar(lambda text, _: text, "a name")]
InDram = Annotated[Literal["dram"], one_of("dram")]


class _StoredEntry(Schema):
    """A memory or a lock lies on a tile, or on the host's side."""

    at: At | None = None
    via: InDram | None = None

    @model_validator(mode="after")
    def _somewhere(self) -> Self:
        if self.at and self.via:
            raise invalid("value", "what is `via: dram` lies on no tile, so it has no `at`", self.where("at"))
        if not (self.at or self.via):
            raise invalid("missing-key", "`at` is missing", self.where())
        return self


class MemoryEntry(_StoredEntry):
    dtype: DTypeField
    size: Count
    data: ArrayField | None = None
    address: Bytes | None = None
    span: Flag = False
    hazards: Flag = True


class LockEntry(_StoredEntry):
    initial: Natural = 0
    copies: Count | None = None


class BdEntry(Schema):
    acquire: Raw | None = None
    release: Raw | None = None
    memory: Reference | None = None
    offset: Natural = 0
    sizes: Counts | None = None
    strides: OneOrMore[Natural] | None = None
    padding: tuple[tuple[Natural, Natural], ...] = ()
    words: Flag = False
    packet: Natural | None = None


class ChainEntry(Schema):
    descriptors: OneOrMore[Raw] = ()
    repeat: Annotated[Fraction | None, scalar(_rounds, "a number or `forever`")] = Fraction(1)


class ChannelEntry(ChainEntry):
    at: At
    direction: Annotated[DmaDirection | Literal["rtp"], one_of("mm2s", "s2mm", "rtp")]
    number: Natural | None = None
    tasks: tuple[Raw, ...] = ()


class CoreEntry(Schema):
    at: At
    steps: Raw
    stack: Bytes | None = None
    stack_at: At | None = None


class HostEntry(Schema):
    steps: Raw | None = None
    watchdog: Annotated[Seconds, Field(gt=0)] | None = None


class RotationEntry(Schema):
    copies: Annotated[OneOrMore[Reference], Field(min_length=1)]
    hold: Annotated[int | None, or_word("run", least=1)] = 1
    overlap: Natural = 0
    restart: Natural = 0


class WorkEntry(Schema):
    cycles: Natural
    reads: OneOrMore[Reference] = ()
    writes: OneOrMore[Reference] = ()


class CallEntry(Schema):
    call: Reference


class PushEntry(ChainEntry):
    push: Reference


class WaitEntry(Schema):
    wait: Reference
