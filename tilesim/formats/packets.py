"""A packet-switched PLIO's file holds packets. Each is a header word, and then data up to a TLAST."""

from pathlib import Path

import numpy as np

from tilesim.formats.files import read_samples
from tilesim.formats.samples import Samples
from tilesim.kernel.elements import int64
from tilesim.machine.dtypes import DType, int32
from tilesim.spec.diagnostics import Location, invalid

# These are the lowest bits of a header's fields. Its ID is in the bits below, and the last makes the ones odd.
_ID_BITS, _ROW, _COLUMN, _PARITY = 5, 16, 21, 31


def header(packet: int, column: int, row: int) -> int:
    """Returns the header of a packet from a tile. Rows count from the first compute tile."""
    word = packet | row << _ROW | column << _COLUMN
    return word | (word.bit_count() % 2 == 0) << _PARITY


def read_packets(path: Path, dtype: DType, hexadecimal: bool, named_at: Location) -> Samples:
    """Returns the data of all packets in a row. The file has whole words, signed or not."""
    if dtype != int32:
        raise invalid("value", f"a file of packets holds `int32` words, not `{dtype}`", named_at)
    samples = read_samples(path, int64, hexadecimal, named_at)
    words = samples.values
    if not samples.ends or samples.ends[-1] != len(words):
        raise invalid(
            "data-length", "a file of packets needs TLAST before the last line of each", samples.end
        )
    if ((words < -(2**31)) | (words >= 2**32)).any():
        raise invalid("data-range", "a file of packets holds 32-bit words", Location(str(path)))
    starts = [0, *samples.ends[:-1]]
    ids = (words[starts] % 2**_ID_BITS).tolist()
    lengths = (stop - start - 1 for start, stop in zip(starts, samples.ends, strict=True))
    packets = tuple(zip(ids, lengths, strict=True))
    return Samples(np.delete(words, starts).astype(np.int32), samples.end, packets=packets)
