"""Native code writes texts and numbers as Python does."""

import numpy as np

from tilesim.native.loops import native
from tilesim.native.primitives import address_of
from tilesim.native.structs import Integers
from tilesim.report.typesetting import MOST_DIGITS, Texts, put_decimal, put_text


@native
def put_rows(at: int, texts: Integers, rows: Integers) -> int:
    for row in range(len(rows)):
        at = put_decimal(put_text(at, texts, rows[row, 0]), rows[row, 1])
    return at


def test_texts_and_numbers_of_every_length():
    words = [b"", b",", b"a longer text "]
    numbers = [2**63 - 1, *(10**power + step for power in range(MOST_DIGITS) for step in (-1, 0))]
    rows = [(place % 3, number) for place, number in enumerate(numbers)]
    out, texts = np.zeros(2000, np.uint8), Texts(words)
    end = put_rows(address_of(out), texts.table, np.array(rows)) - address_of(out)
    assert out[:end].tobytes() == b"".join(words[word] + b"%d" % number for word, number in rows)
    assert not out[end:].any()
