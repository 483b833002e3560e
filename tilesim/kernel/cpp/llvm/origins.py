"""This module finds which objects each pointer may point into: parameters, globals and a function's own arrays."""

from collections import defaultdict
from collections.abc import Iterable

from tilesim.kernel.cpp.llvm.flow import Flow
from tilesim.kernel.cpp.llvm.model import Instruction, Use
from tilesim.kernel.cpp.llvm.reader import Module

_PASS_ON = {
    "phi",
    "select",
    "freeze",
    "ptrtoint",
    "inttoptr",
    "add",
    "sub",
    "and",
    "or",
    "xor",
    "zext",
    "trunc",
}


class Origins:
    """It follows addresses through integers and through memory, and pays no heed to the order of the code."""

    def __init__(self, module: Module, flow: Flow, parameters: Iterable[str]) -> None:
        self._module = module
        self._values: dict[str, set[str]] = defaultdict(set, {name: {name} for name in parameters})
        self._contents: dict[str, set[str]] = {}  # the objects that an object's memory may point into
        instructions = list(flow.instructions())
        size = -1
        while size < (size := sum(map(len, (*self._values.values(), *self._contents.values())))):
            for instruction in instructions:
                self._follow(instruction)

    def of(self, use: Use) -> set[str]:
        if isinstance(use.value, str):
            return {use.value} if use.value.startswith("@") else self._values[use.value]
        if isinstance(use.value, Instruction):
            return self._made_by(use.value)
        return self._union(use.value) if isinstance(use.value, tuple) else set()

    def _union(self, uses: Iterable[Use]) -> set[str]:
        return set().union(*map(self.of, uses))

    def _held_in(self, name: str) -> set[str]:
        if name not in self._contents:
            variable = self._module.variable(name)
            self._contents[name] = set(self.of(variable.initial)) if variable and variable.initial else set()
        return self._contents[name]

    def _read(self, pointer: Use) -> set[str]:
        return set().union(*map(self._held_in, self.of(pointer)))

    def _made_by(self, instruction: Instruction) -> set[str]:
        opcode, operands = instruction.opcode, instruction.operands
        if opcode == "alloca":
            return {instruction.name}
        if opcode == "getelementptr":
            return self.of(operands[0])
        if opcode == "load":
            return self._read(operands[0])
        return self._union(operands) if opcode in _PASS_ON or _calls(instruction, "@llvm.") else set()

    def _follow(self, instruction: Instruction) -> None:
        operands = instruction.operands
        if instruction.name:
            self._values[instruction.name] |= self._made_by(instruction)
        elif instruction.opcode == "store":
            self._write(operands[1], self.of(operands[0]))
        elif _calls(instruction, "@llvm.memcpy", "@llvm.memmove"):
            self._write(operands[1], self._read(operands[2]))

    def _write(self, pointer: Use, targets: set[str]) -> None:
        for name in self.of(pointer):
            self._held_in(name).update(targets)


def _calls(instruction: Instruction, *prefixes: str) -> bool:
    return instruction.opcode == "call" and str(instruction.operands[0].value).startswith(prefixes)
