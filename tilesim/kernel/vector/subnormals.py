"""x86's dot product of bfloat16 takes a subnormal for zero. This module tests that a multiply can't meet one."""

from collections.abc import Iterable
from functools import partial, reduce

from llvmlite import ir

from tilesim.kernel.vector.host import LANES
from tilesim.kernel.vector.registers import BIT, WORD, Llvm, Writer, full, like

# A product of factors from 2**-51 up can cancel only a sum of about 2**-102 or more. Both are then multiples of
# 2**-126, the least normal number, and so is what is left.
_LEAST_FACTOR = 0x2600  # 2**-51, as a bfloat16's bits
_SUBNORMAL = 0x20  # in the mask of `vfpclassps`


class SubnormalTest(Writer):
    def is_safe(self, factors: Iterable[Llvm], sums: Iterable[Llvm]) -> Llvm:
        """Returns a bit that is set if no factor is tiny, and no sum is subnormal to begin with."""
        b, by_length = self._b, dict[int, list[Llvm]]()
        for factor in factors:
            by_length.setdefault(factor.type.count, []).append(factor)
        found = [self._any(self._tiny(alike)) for alike in by_length.values()]
        registers = [register for each in sums for register in self._in_registers(each, LANES)]
        found.append(self._any(reduce(b.or_, map(self._subnormal, registers))))
        return b.not_(reduce(b.or_, found))

    def _tiny(self, factors: list[Llvm]) -> Llvm:
        """Doubling the bits drops the sign. Taking one off then makes a zero the greatest of all."""
        b, shorts = self._b, factors[0].type
        sizes = (b.sub(b.add(each, each), full(shorts, 1)) for each in factors)
        least = reduce(partial(self._intrinsic, "umin"), sizes)
        return b.icmp_unsigned("<", least, full(shorts, 2 * _LEAST_FACTOR - 1))

    def _subnormal(self, register: Llvm) -> Llvm:
        return self._function(
            "llvm.x86.avx512.fpclass.ps.512", like(register, BIT), register, WORD(_SUBNORMAL)
        )

    def _any(self, bits: Llvm) -> Llvm:
        whole = ir.IntType(bits.type.count)
        return self._b.icmp_unsigned("!=", self._b.bitcast(bits, whole), whole(0))
