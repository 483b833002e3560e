"""This module reads the text of a module. llvmlite can too, but it shows neither source lines nor most constants."""

import re
import struct
from collections.abc import Callable
from functools import cached_property
from typing import TypeVar

from tilesim.kernel.cpp.llvm.model import BIT, POINTER, VOID, WORD, Function, Global, Instruction, Type, Use

Item = TypeVar("Item")

NAME = r'(?:"[^"]*"|[\w.$-]+)'
_TOKEN = re.compile(rf'[%@!#]{NAME}|c?"[^"]*"|[\w.+-]+|\S')
_LABEL = re.compile(rf"({NAME}):")
_VARIABLE = re.compile(rf"#dbg_(value|declare)\(ptr ([%@]{NAME}), (!\d+)")
_SCALARS = {
    "void": VOID,
    "metadata": VOID,
    "ptr": POINTER,
    "bfloat": Type("bfloat", 16),
    "half": Type("float", 16),
    "float": Type("float", 32),
    "double": Type("float", 64),
    "x86_fp80": Type("float", 80),
}
_WORDS = {"true": 1, "false": 0, "null": 0, "zeroinitializer": 0, "undef": None, "poison": None}
_CLOSERS = {"[": "]", "{": "}", "<": ">", "(": ")"}
CASTS = {"trunc", "zext", "sext", "fptrunc", "fpext", "fptoui", "fptosi", "uitofp", "sitofp"}
CASTS |= {"ptrtoint", "inttoptr", "bitcast"}
BINARY = {"add", "sub", "mul", "udiv", "sdiv", "urem", "srem", "shl", "lshr", "ashr", "and", "or", "xor"}
BINARY |= {"fadd", "fsub", "fmul", "fdiv", "frem"}
_EXPRESSIONS = CASTS | BINARY | {"getelementptr"}
_LISTS = {"store", "select", "freeze", "fneg", "extractelement", "insertelement", "shufflevector"}


class Module:
    """It parses a function or a global only when asked for it."""

    def __init__(self, text: str) -> None:
        self.text = text
        self._structs = dict(re.findall(rf"^(%{NAME}) = type (.*)$", text, re.MULTILINE))
        self._globals = dict(re.findall(rf"^(@{NAME}) = (.*)$", text, re.MULTILINE))
        self._types: dict[str, Type] = {}

    def struct(self, name: str) -> Type:
        if name not in self._types:
            self._types[name] = _Line(self._structs[name], self).type()
        return self._types[name]

    def variable(self, name: str) -> Global | None:
        if name not in self._globals:
            return None
        line, holder = _Line(self._globals[name], self), Instruction("global")
        words, held = line.words(), line.type()
        initial = None if line.next in (",", "") else line.value(held)
        line.trailer(holder)
        return Global(
            held, initial, not {"constant", "internal", "private"}.intersection(words), holder.metadata
        )

    @cached_property
    def constructors(self) -> list[str]:
        """Returns the functions that must run once before any other."""
        return re.findall(rf"ptr (@{NAME}), ptr", self._globals.get("@llvm.global_ctors", ""))

    def function(self, name: str) -> Function | None:
        found = re.search(
            rf"^define [^@\n]*{re.escape(name)}(\(.*)\n((?:.*\n)*?)}}$", self.text, re.MULTILINE
        )
        if not found:
            return None
        parameters = re.findall(rf"(%{NAME})(?:, |\) )", found[1])
        block: list[Instruction] = []
        function = Function(parameters, {} if _LABEL.match(found[2]) else {f"%{len(parameters)}": block}, [])
        for text in re.sub(r"\n(    i|  \])", r" \1", found[2]).splitlines():  # a switch has a line a case
            if label := _LABEL.match(text):
                block = function.blocks[f"%{label[1]}"] = []
            elif variable := _VARIABLE.search(text):
                function.variables.append((variable[2], variable[3], variable[1] == "declare"))
            elif text and not text.startswith("    #"):
                block.append(_Line(text, self).instruction())
        return function


class _Line:
    def __init__(self, text: str, module: Module) -> None:
        self._tokens = ["", *reversed(_TOKEN.findall(text))]
        self._module = module

    @property
    def next(self) -> str:
        return self._tokens[-1]

    def _take(self) -> str:
        return self._tokens.pop()

    def _skip(self, token: str) -> bool:
        return self.next == token and bool(self._take())

    def _until(self, closer: str, read: Callable[[], Item]) -> tuple[Item, ...]:
        items = []
        while not self._skip(closer):
            items.append(read())
            self._skip(",")
        return tuple(items)

    def _skip_group(self) -> None:
        self._until(")", lambda: self._skip_group() if self._take() == "(" else None)

    @property
    def _at_type(self) -> bool:
        token = self.next
        return token in _SCALARS or token[:1] in "%[{<" or (token[0] == "i" and token[1:].isdigit())

    def words(self) -> tuple[str, ...]:
        """Returns the flags and attributes before a type."""
        words = []
        while not self._at_type:
            words.append(self._take())
            if self._skip("("):
                self._skip_group()
        return tuple(words)

    def type(self) -> Type:
        token = self._take()
        if token == "{":
            return Type("struct", members=self._until("}", self.type))
        if token == "<" and self.next == "{":
            return self._until(">", self.type)[0]._replace(packed=True)
        if token in _CLOSERS:
            length, _ = int(self._take()), self._take()
            members = self._until(_CLOSERS[token], self.type)
            return Type("vector" if token == "<" else "array", members=members, length=length)
        if token.startswith("%"):
            return self._module.struct(token)
        return _SCALARS.get(token) or Type("int", int(token[1:]))

    def value(self, of: Type) -> Use:
        token = self._take()
        if token[0] in "%@":
            return Use(of, token)
        if token in _WORDS or token[0] == "!":
            return Use(of, _WORDS.get(token))
        if token == "splat":
            self._take()
            return Use(of, self._until(")", self._use) * of.length)
        if token == "<" and self.next == "{":
            return self._until(">", lambda: self.value(of))[0]
        if token in _CLOSERS:
            return Use(of, self._until(_CLOSERS[token], self._use))
        if token.startswith('c"'):
            return Use(of, unescaped(token[2:-1]))
        if token in _EXPRESSIONS:
            return Use(of, self._expression(token, of))
        return Use(of, int(token) if of.kind == "int" else _float_bits(token, of))

    def _expression(self, opcode: str, of: Type) -> Instruction:
        expression = Instruction(opcode, type=of)
        while (word := self._take()) != "(":
            if word == "inrange" and self._skip("("):
                self._skip_group()
        if opcode == "getelementptr":
            expression.source, _ = self.type(), self._take()
        if opcode in CASTS:
            expression.operands, _, _, _ = (self._use(),), self._take(), self.type(), self._take()
        else:
            expression.operands = self._until(")", self._use)
        return expression

    def _use(self) -> Use:
        of, alignment = self.type(), 1
        while self.next[0].isalpha() and not (
            self.next in _WORDS or self.next in _EXPRESSIONS or self.next.startswith(('c"', "splat"))
        ):
            if self._take() == "align":
                alignment = int(self._take())
            elif self._skip("("):
                self._skip_group()
        return self.value(of)._replace(alignment=alignment)

    def _uses(self) -> tuple[Use, ...]:
        uses = [self._use()]
        while self._skip(",") and self._at_type:
            uses.append(self._use())
        return tuple(uses)

    def trailer(self, instruction: Instruction) -> None:
        while token := self._take():
            if token == "align":
                instruction.alignment = int(self._take())
            elif token[0] == "!":
                instruction.metadata[token[1:]] = self._take()

    def instruction(self) -> Instruction:
        name = self._take() if self.next.startswith("%") else ""
        _ = self._skip("="), self._skip("tail") or self._skip("notail")
        instruction = Instruction(self._take(), name)
        self._operands(instruction)
        self.trailer(instruction)
        return instruction

    def _operands(self, instruction: Instruction) -> None:
        """Reads up to the trailer. An instruction that we don't know is left with no operands."""
        opcode = instruction.opcode
        if opcode in ("br", "switch"):
            self._jump(instruction)
        elif opcode == "call":
            self._call(instruction)
        elif opcode == "phi":
            _, instruction.type = self.words(), self.type()
            while self._skip("["):
                instruction.operands += (self.value(instruction.type),)
                _, label, _, _ = self._take(), self._take(), self._take(), self._skip(",")
                instruction.labels += (label,)
        elif opcode in BINARY or opcode in ("icmp", "fcmp"):
            instruction.words, first, _ = self.words(), self._use(), self._take()
            instruction.operands = first, self.value(first.type)
            flags = first.type._replace(members=(BIT,)) if first.type.members else BIT
            instruction.type = first.type if opcode in BINARY else flags
        elif opcode in CASTS:
            instruction.words, instruction.operands, _ = self.words(), (self._use(),), self._take()
            instruction.type = self.type()
        elif opcode in ("alloca", "load", "getelementptr"):
            instruction.words, instruction.source, _ = self.words(), self.type(), self._take()
            instruction.operands = self._uses() if self._at_type else ()
            instruction.type = instruction.source if opcode == "load" else POINTER
        elif opcode == "extractvalue":
            instruction.operands = self._uses()
            instruction.operands += (Use(WORD, field := int(self._take())),)
            whole = instruction.operands[0].type
            instruction.type = whole.members[field] if whole.kind == "struct" else whole.element
        elif opcode in _LISTS:
            instruction.words, instruction.operands = self.words(), self._uses()
            instruction.type = _result_type(opcode, instruction.operands)

    def _jump(self, instruction: Instruction) -> None:
        while self.next and not self.next.startswith("!"):
            if self._skip("label"):
                instruction.labels += (self._take(),)
            elif not (self._skip(",") or self._skip("[") or self._skip("]")):
                instruction.operands += (self._use(),)

    def _call(self, instruction: Instruction) -> None:
        _, instruction.type = self.words(), self.type()
        if self._skip("("):
            self._skip_group()
        if self.next == "asm":
            instruction.opcode = "asm"
            return
        function, _ = self.value(POINTER), self._take()
        instruction.operands = function, *self._until(")", self._use)


def _result_type(opcode: str, operands: tuple[Use, ...]) -> Type:
    first = operands[0].type
    if opcode == "shufflevector":
        return first._replace(length=operands[2].type.length)
    return {"store": VOID, "select": operands[-1].type, "extractelement": first.element}.get(opcode, first)


def _float_bits(token: str, of: Type) -> int:
    """LLVM prints a float as the double of the same value, and the rarer types as a letter and their bits."""
    if re.match("0x[HKR]", token):
        return int(token[3:], 16)
    double = bytes.fromhex(token[2:].zfill(16)) if token.startswith("0x") else struct.pack(">d", float(token))
    return int.from_bytes(double if of.bits == 64 else struct.pack(">f", *struct.unpack(">d", double)))


def unescaped(text: str) -> bytes:
    return re.sub(
        rb"\\(\\|[0-9A-F]{2})", lambda m: bytes.fromhex(m[1].replace(b"\\", b"5C").decode()), text.encode()
    )


def demangled(symbol: str) -> str:
    """Returns a function's name without its parameters, as far as its symbol spells that out."""
    symbol, names = symbol.removeprefix("@"), list[str]()
    place = len(found[0]) if (found := re.match("_Z(N)?K?L?(St)?", symbol)) else len(symbol)
    while found and (length := re.match(r"\d+", symbol[place:])) and (found[1] or not names):
        place += length.end() + int(length[0])
        names.append(symbol[place - int(length[0]) : place])
    return "::".join(names).replace("__1::", "std::") or symbol
