"""The host's own vector registers decide how multiplies are best laid out."""

from collections.abc import Sequence

from llvmlite import binding

_FEATURES = binding.get_host_cpu_features()
_IS_WIDE = bool(_FEATURES.get("avx512bw"))

# The host has a dot product of bfloat16. It is used only on AMD's, as it was tested and timed on no others.
PAIRS_BFLOAT16 = bool(_FEATURES.get("avx512bf16") and _FEATURES.get("sse4a"))
LANES = 16 if _IS_WIDE else 8  # of 32 bits, in one register
REGISTERS = 32 if _IS_WIDE else 16
CACHE_LINE = 64  # bytes


def is_run(lanes: Sequence[int]) -> bool:
    """Says whether each host register holds only a run of neighbouring lanes, once or repeated. A load gives that."""
    registers = [lanes[start : start + LANES] for start in range(0, len(lanes), LANES)]
    length = len(set(registers[0]))
    repeats = all(lane == each[0] + n % length for each in registers for n, lane in enumerate(each))
    return repeats and length.bit_count() == 1


def is_repeat(lanes: Sequence[int]) -> bool:
    """Says whether that run is shorter than the register."""
    return is_run(lanes) and len(set(lanes[:LANES])) < len(lanes[:LANES])
