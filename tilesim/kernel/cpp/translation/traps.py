"""A block that ends in `unreachable` is a fault. The jump to it becomes a check, which takes no cycles."""

from tilesim.kernel.cpp.llvm.model import Instruction, Use
from tilesim.kernel.cpp.llvm.reader import CASTS
from tilesim.kernel.cpp.translation.instructions import Instructions
from tilesim.kernel.cpp.translation.lanes import Number
from tilesim.kernel.cpp.translation.memory import Memory

# The functions that clang's own checks call. The last argument of each is the number at fault.
_HANDLERS = {
    "@__ubsan_handle_out_of_bounds_abort": ("kernel-bounds", "this array or vector has no element [{}]"),
    "@__ubsan_handle_divrem_overflow_abort": ("kernel-divide", "this divides by {}"),
    "@__ubsan_handle_shift_out_of_bounds_abort": (
        "kernel-assertion",
        "C++ leaves this shift by {} undefined",
    ),
}
_OTHER = (
    "kernel-assertion",
    "the kernel stops here: it calls `abort` or `exit`, or does what C++ leaves undefined",
)
_HARMLESS = CASTS | {"add", "sub", "mul", "shl", "and", "or"}


def check_trap(
    instructions: Instructions, memory: Memory, block: list[Instruction], is_avoided: Number
) -> None:
    values = memory.values

    def is_known(use: Use) -> bool:
        return not isinstance(use.value, str) or use.value in values.named

    (code, message), shown = _OTHER, None
    for each in block[:-1]:
        if each.opcode in _HARMLESS and all(map(is_known, each.operands)):
            instructions.translate(each)
        elif each.opcode == "call":
            instructions.move_to(each)
            (code, message), number = _HANDLERS.get(str(each.operands[0].value), _OTHER), each.operands[-1]
            if "{}" in message and not is_known(number):
                message = message.replace("{}", "?")
            shown = values.number_or_register(number) if "{}" in message else None
    with instructions.gathering():
        instructions.operations.require(is_avoided, code, message, shown)
