"""The host's own vector registers decide how multiplies are best laid out."""

from collections.abc import Sequence

from llvmlite import binding

_IS_WIDE = bool(binding.get_host_cpu_features().get("avx512bw"))

LANES = 16 if _IS_WIDE else 8  # of 32 bits, in one register
REGISTERS = 32 if _IS_WIDE else 16
CACHE_LINE = 64  # bytes


def period(lanes: Sequence[int]) -> int | None:
    """Returns how many neighbouring lanes each host register repeats, if that is all that it holds."""
    registers = [lanes[start : start + LANES] for start in range(0, len(lanes), LANES)]
    period = len(set(registers[0]))
    repeats = all(lane == each[0] + n % period for each in registers for n, lane in enumerate(each))
    return period if repeats and period.bit_count() == 1 and period < len(registers[0]) else None
