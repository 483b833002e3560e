"""The compiler turns methods of structs into LLVM IR. Only a cold cache imports it.

It takes this much of Python, with every value in 64 bits and every type taken from the annotations:

- integers, booleans, `None` and module-level constants; arithmetic, comparisons and conditional expressions;
- fields, methods, plain functions and routines, called with all their arguments by position;
- assignment, `if`, `while`, `for` over a list or a `range`, `break`, `continue`, `return` and `assert`;
- `len`, `min`, `max`, `int` and `bisect_right`; indexing, `append`, `pop(i)`, `del x[i]` and `del x[:n]`;
- `x[i]` and `x[i, j]` of an array.

numba could do this only through its private typing and lowering, and took ten times as long.
"""

import ast
import bisect
import builtins
import inspect
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple, get_origin

from llvmlite import ir

from tilesim.native import primitives, runtime
from tilesim.native.image import CAPACITY, ITEMS, LENGTH, offset, tag, variants
from tilesim.native.routines import ARGUMENTS, CALLBACK, FAILED
from tilesim.native.structs import INTERPRETED, annotations, fields, item_of, number_of

_WORD, _BYTE, _BIT = ir.IntType(64), ir.IntType(8), ir.IntType(1)
_ZERO, _ONE = _WORD(0), _WORD(1)
_OPERATORS: dict[type, str] = {
    **{ast.Add: "add", ast.Sub: "sub", ast.Mult: "mul", ast.LShift: "shl", ast.RShift: "ashr"},
    **{ast.BitAnd: "and_", ast.BitOr: "or_", ast.BitXor: "xor"},
}
_COMPARISONS: dict[type, str] = {
    **{ast.Eq: "==", ast.NotEq: "!=", ast.Is: "==", ast.IsNot: "!="},
    **{ast.Lt: "<", ast.LtE: "<=", ast.Gt: ">", ast.GtE: ">="},
}


class Value(NamedTuple):
    word: Any
    kind: Any = int


class Function(NamedTuple):
    """Its last argument is the context, through which it calls back."""

    code: Any
    returns: Any


class Compiler:
    def __init__(self) -> None:
        self.module = ir.Module()
        self.fallible: set[Any] = set()  # the code that may call back, where Python may raise
        self._functions: dict[object, Function] = {}

    def export(self, function: Callable[..., Any], symbol: str, calls_back: bool) -> None:
        """The exported function takes the context only if it `calls_back`."""
        code = self.function(function).code
        wrapper = ir.Function(self.module, _signature(len(code.args) - (not calls_back)), symbol)
        builder = ir.IRBuilder(wrapper.append_basic_block())
        builder.ret(builder.call(code, [*wrapper.args, _ZERO][: len(code.args)]))

    def function(self, function: Callable[..., Any], owner: type | None = None) -> Function:
        if function not in self._functions:
            compiled = self._declare(function, function)
            if number_of(function) in INTERPRETED:
                self._call_back(compiled.code, number_of(function))
            else:
                _Body(self, function, owner, compiled.code).compile()
        return self._functions[function]

    def method(self, cls: type, name: str) -> Function:
        """Returns the method or, if subclasses override it, a function that picks by the struct's tag."""
        owners = {each: next(base for base in each.__mro__ if name in vars(base)) for each in variants(cls)}
        owners = {each: owner for each, owner in owners.items() if not _is_abstract(vars(owner)[name])}
        methods = {each: self.function(vars(owner)[name], owner) for each, owner in owners.items()}
        if len(set(owners.values())) == 1:
            return next(iter(methods.values()))
        if (cls, name) not in self._functions:
            code = self._declare((cls, name), getattr(cls, name)).code
            builder = ir.IRBuilder(code.append_basic_block())
            switch = builder.switch(builder.load(_pointer(builder, code.args[0])), code.append_basic_block())
            ir.IRBuilder(switch.default).unreachable()
            for each, method in methods.items():
                builder.position_at_end(code.append_basic_block())
                switch.add_case(_WORD(tag(each)), builder.block)
                builder.ret(builder.call(method.code, code.args))
                self.fallible |= {code} if method.code in self.fallible else set()
        return self._functions[cls, name]

    def _declare(self, key: object, like: Callable[..., Any]) -> Function:
        name = self.module.get_unique_name(like.__qualname__)
        code = ir.Function(self.module, _signature(like.__code__.co_argcount + 1), name)
        code.linkage = "internal"
        self._functions[key] = Function(code, annotations(like)["return"])
        return self._functions[key]

    def _call_back(self, code: Any, number: int) -> None:
        builder, (*arguments, context) = ir.IRBuilder(code.append_basic_block()), code.args
        for place, argument in enumerate(arguments):
            builder.store(argument, _pointer(builder, context, ARGUMENTS + place))
        callback = builder.load(_pointer(builder, context, CALLBACK))
        builder.ret(builder.call(builder.inttoptr(callback, _signature(1).as_pointer()), [_WORD(number)]))
        self.fallible.add(code)


def _signature(arguments: int) -> Any:
    return ir.FunctionType(_WORD, [_WORD] * arguments)


def _pointer(builder: Any, address: Any, index: Any = 0) -> Any:
    words = builder.inttoptr(address, _WORD.as_pointer())
    return builder.gep(words, [_WORD(index) if isinstance(index, int) else index])


def _is_abstract(function: Callable[..., Any]) -> bool:
    return isinstance(_definition(function).body[-1], ast.Raise) and number_of(function) not in INTERPRETED


def _definition(function: Callable[..., Any]) -> ast.FunctionDef:
    return _definitions(function.__code__.co_filename)[function.__code__.co_firstlineno]


@cache
def _definitions(file: str) -> dict[int, ast.FunctionDef]:
    nodes = (
        node for node in ast.walk(ast.parse(Path(file).read_bytes())) if isinstance(node, ast.FunctionDef)
    )
    return {(node.decorator_list[0] if node.decorator_list else node).lineno: node for node in nodes}


class _Body:
    """A method `_Name` compiles the syntax of that name."""

    def __init__(
        self, compiler: Compiler, function: Callable[..., Any], owner: type | None, code: Any
    ) -> None:
        self._compiler, self._function, self._code = compiler, function, code
        self._builder = ir.IRBuilder(code.append_basic_block())
        self._variables: dict[str, Value] = {}  # Each word is a pointer into the stack.
        self._loops: list[tuple[Any, Any]] = []  # where `continue` and `break` go
        kinds = annotations(function) | {"self": owner}
        for name, word in zip(inspect.signature(function).parameters, code.args, strict=False):
            self._set(name, Value(word, kinds[name]))

    def compile(self) -> None:
        self._statements(_definition(self._function).body)
        self._builder.ret(_ZERO)

    def _visit(self, node: ast.AST) -> Any:
        if not (method := getattr(self, f"_{type(node).__name__}", None)):
            where = f"{self._function.__qualname__}, line {getattr(node, 'lineno', '?')}"
            raise SyntaxError(f"the compiled engine can't compile `{ast.unparse(node)}` in {where}")
        return method(node)

    # Blocks and variables

    def _statements(self, body: Sequence[ast.stmt]) -> None:
        for statement in body:
            self._visit(statement)

    def _begin(self, block: Any = None) -> None:
        """Goes on in the block. After a jump, a new one holds the code that can't be reached."""
        self._builder.position_at_end(block or self._code.append_basic_block())

    def _slot(self) -> Any:
        entry = ir.IRBuilder(self._code.entry_basic_block)
        entry.position_at_start(entry.block)
        slot = entry.alloca(_WORD)
        self._begin(self._builder.block)
        return slot

    def _set(self, name: str, value: Value) -> None:
        if name not in self._variables:
            self._variables[name] = Value(self._slot(), value.kind)
        self._builder.store(value.word, self._variables[name].word)

    def _test(self, node: ast.expr) -> Any:
        if not isinstance(node, ast.BoolOp):
            word, kind = self._visit(node)
            return self._builder.icmp_signed("!=", self._length(word) if item_of(kind) else word, _ZERO)
        result, done = self._slot(), self._code.append_basic_block()
        for operand in node.values:
            truth, onward = self._test(operand), self._code.append_basic_block()
            self._builder.store(self._builder.zext(truth, _WORD), result)
            self._builder.cbranch(
                truth, *((onward, done) if isinstance(node.op, ast.And) else (done, onward))
            )
            self._begin(onward)
        self._builder.branch(done)
        self._begin(done)
        return self._builder.trunc(self._builder.load(result), _BIT)

    def _length(self, items: Any) -> Any:
        return self._builder.load(_pointer(self._builder, items, LENGTH))

    def _item(self, items: Value, index: Any) -> Value:
        first = self._builder.load(_pointer(self._builder, items.word, ITEMS))
        return Value(_pointer(self._builder, first, index), item_of(items.kind) or int)

    def _place(self, node: ast.expr) -> Value:
        """Returns a pointer to what a name, a field or an item holds."""
        builder = self._builder
        if isinstance(node, ast.Name):
            return self._variables[node.id]
        if isinstance(node, ast.Attribute):
            word, cls = self._visit(node.value)
            return Value(_pointer(builder, word, offset(cls, node.attr)), fields(cls)[node.attr].kind)
        assert isinstance(node, ast.Subscript)
        items = self._visit(node.value)
        index, *columns = (self._visit(each).word for each in _elements(node.slice))
        if columns:
            width = builder.load(_pointer(builder, items.word, CAPACITY))
            return self._item(items, builder.add(builder.mul(index, width), *columns))
        from_end = builder.add(index, self._length(items.word))
        return self._item(items, builder.select(builder.icmp_signed("<", index, _ZERO), from_end, index))

    def _load(self, place: Value) -> Value:
        return Value(self._builder.load(place.word), place.kind)

    # Statements

    def _Expr(self, node: ast.Expr) -> None:
        if not isinstance(node.value, ast.Constant):
            self._visit(node.value)

    def _Assign(self, node: ast.Assign) -> None:
        values = [self._visit(each) for each in _elements(node.value)]
        for targets in node.targets:
            for target, value in zip(_elements(targets), values, strict=True):
                if isinstance(target, ast.Name):
                    self._set(target.id, value)
                else:
                    self._builder.store(value.word, self._place(target).word)

    def _AugAssign(self, node: ast.AugAssign) -> None:
        place = self._place(node.target).word
        old = self._builder.load(place)
        self._builder.store(self._arithmetic(node.op, old, self._visit(node.value).word), place)

    def _Delete(self, node: ast.Delete) -> None:
        (target,) = node.targets
        assert isinstance(target, ast.Subscript)
        items, which = self._visit(target.value), target.slice
        if isinstance(which, ast.Slice) and which.upper and not which.lower:
            self._invoke(runtime.remove, [items, Value(_ZERO), self._visit(which.upper)])
        else:
            self._invoke(runtime.remove, [items, self._visit(which), Value(_ONE)])

    def _If(self, node: ast.If) -> None:
        with self._builder.if_else(self._test(node.test)) as arms:
            for arm, body in zip(arms, (node.body, node.orelse), strict=True):
                with arm:
                    self._statements(body)

    def _Assert(self, node: ast.Assert) -> None:
        with self._builder.if_then(self._builder.not_(self._test(node.test)), likely=False):
            self._invoke(runtime.assertion_failed, [Value(_WORD(node.lineno))])

    def _Return(self, node: ast.Return) -> None:
        self._builder.ret(self._visit(node.value).word if node.value else _ZERO)
        self._begin()

    def _Continue(self, node: ast.Continue) -> None:
        self._builder.branch(self._loops[-1][0])
        self._begin()

    def _Break(self, node: ast.Break) -> None:
        self._builder.branch(self._loops[-1][1])
        self._begin()

    @contextmanager
    def _loop(self, test: Callable[[], Any]) -> Iterator[None]:
        top, body, done = (self._code.append_basic_block() for _ in range(3))
        self._builder.branch(top)
        self._begin(top)
        self._builder.cbranch(test(), body, done)
        self._begin(body)
        self._loops.append((top, done))
        yield
        self._loops.pop()
        self._builder.branch(top)
        self._begin(done)

    def _While(self, node: ast.While) -> None:
        with self._loop(lambda: self._test(node.test)):
            self._statements(node.body)

    def _For(self, node: ast.For) -> None:
        builder, counter, items = self._builder, self._slot(), None
        assert isinstance(node.target, ast.Name)
        if isinstance(node.iter, ast.Call) and ast.unparse(node.iter.func) == "range":
            start, stop = [_ZERO, *(self._visit(each).word for each in node.iter.args)][-2:]
        else:
            items = self._visit(node.iter)
            start, stop = _ZERO, self._length(items.word)
        builder.store(start, counter)
        with self._loop(lambda: builder.icmp_signed("<", builder.load(counter), stop)):
            index = builder.load(counter)
            builder.store(builder.add(index, _ONE), counter)
            self._set(node.target.id, self._load(self._item(items, index)) if items else Value(index))
            self._statements(node.body)

    # Expressions

    def _Constant(self, node: ast.Constant) -> Value:
        assert isinstance(node.value, int | None)
        return Value(_WORD(int(node.value or 0)))

    def _Name(self, node: ast.Name) -> Value:
        if node.id in self._variables:
            return self._load(self._variables[node.id])
        return Value(_WORD(int(self._function.__globals__[node.id])))

    def _Attribute(self, node: ast.Attribute | ast.Subscript) -> Value:
        return self._load(self._place(node))

    _Subscript = _Attribute

    def _BoolOp(self, node: ast.BoolOp) -> Value:
        return Value(self._builder.zext(self._test(node), _WORD))

    def _UnaryOp(self, node: ast.UnaryOp) -> Value:
        if isinstance(node.op, ast.Not):
            return Value(self._builder.zext(self._builder.not_(self._test(node.operand)), _WORD))
        assert isinstance(node.op, ast.USub)
        return Value(self._builder.neg(self._visit(node.operand).word))

    def _BinOp(self, node: ast.BinOp) -> Value:
        return Value(self._arithmetic(node.op, self._visit(node.left).word, self._visit(node.right).word))

    def _arithmetic(self, operator: ast.operator, a: Any, b: Any) -> Any:
        builder = self._builder
        if not isinstance(operator, ast.FloorDiv | ast.Mod):
            return getattr(builder, _OPERATORS[type(operator)])(a, b)
        # Python rounds a quotient down, where the host rounds it toward zero.
        rest = builder.srem(a, b)
        opposite = builder.icmp_signed("<", builder.xor(rest, b), _ZERO)
        adjust = builder.and_(builder.icmp_signed("!=", rest, _ZERO), opposite)
        if isinstance(operator, ast.Mod):
            return builder.add(rest, builder.select(adjust, b, _ZERO))
        return builder.sub(builder.sdiv(a, b), builder.zext(adjust, _WORD))

    def _Compare(self, node: ast.Compare) -> Value:
        """Every operand of a chain is evaluated."""
        words, truth = [self._visit(each).word for each in (node.left, *node.comparators)], _BIT(1)
        for operator, a, b in zip(node.ops, words, words[1:], strict=False):
            truth = self._builder.and_(truth, self._builder.icmp_signed(_COMPARISONS[type(operator)], a, b))
        return Value(self._builder.zext(truth, _WORD))

    def _IfExp(self, node: ast.IfExp) -> Value:
        result = self._slot()
        with self._builder.if_else(self._test(node.test)) as arms:
            for arm, branch in zip(arms, (node.body, node.orelse), strict=True):
                with arm:
                    word, kind = self._visit(branch)
                    self._builder.store(word, result)
        return self._load(Value(result, kind))

    def _Call(self, node: ast.Call) -> Value:
        assert not node.keywords
        if isinstance(node.func, ast.Name):
            function = (vars(builtins) | self._function.__globals__)[node.func.id]
            return self._call_function(function, [self._visit(each) for each in node.args])
        assert isinstance(node.func, ast.Attribute)
        receiver, name = self._visit(node.func.value), node.func.attr
        arguments = [self._visit(each) for each in node.args]
        if item_of(receiver.kind):
            return self._invoke(getattr(runtime, name), [receiver, *arguments])
        if name not in fields(receiver.kind):
            return self._call(self._compiler.method(receiver.kind, name), [receiver, *arguments])
        assert get_origin(fields(receiver.kind)[name].kind) is Callable
        routine = self._builder.inttoptr(self._visit(node.func).word, _signature(len(arguments)).as_pointer())
        return Value(self._builder.call(routine, [each.word for each in arguments]))

    def _call_function(self, function: Any, arguments: list[Value]) -> Value:
        builder, words = self._builder, [each.word for each in arguments]
        if function in (int, primitives.wrapped):
            return Value(words[0])
        if function is len:
            return Value(self._length(words[0]))
        if function in (min, max) and len(words) == 2:
            return Value(builder.select(builder.icmp_signed("<" if function is min else ">", *words), *words))
        if function is primitives.peek:
            return Value(builder.load(_pointer(builder, words[0])))
        if function is primitives.poke:
            return Value(builder.store(words[1], _pointer(builder, words[0])))
        if function is primitives.poke_byte:
            byte = builder.trunc(words[1], _BYTE)
            return Value(builder.store(byte, builder.inttoptr(words[0], _BYTE.as_pointer())))
        if function is primitives.memmove:
            pointer = _BYTE.as_pointer()
            signature = ir.FunctionType(ir.VoidType(), [pointer, pointer, _WORD, _BIT])
            memmove = builder.module.declare_intrinsic("llvm.memmove", [pointer, pointer, _WORD], signature)
            target, source = (builder.inttoptr(word, pointer) for word in words[:2])
            return Value(builder.call(memmove, [target, source, words[2], _BIT(0)]))
        twins: dict[Any, Any] = {
            min: runtime.least,
            max: runtime.greatest,
            bisect.bisect_right: runtime.bisect_right,
        }
        return self._invoke(twins.get(function, function), arguments)

    def _invoke(self, function: Callable[..., Any], arguments: list[Value]) -> Value:
        return self._call(self._compiler.function(function), arguments)

    def _call(self, function: Function, arguments: list[Value]) -> Value:
        """If Python has raised an exception, every native function returns at once."""
        builder, context = self._builder, self._code.args[-1]
        result = builder.call(function.code, [*(each.word for each in arguments), context])
        if function.code in self._compiler.fallible:
            self._compiler.fallible.add(self._code)
            failed = builder.icmp_signed("!=", builder.load(_pointer(builder, context, FAILED)), _ZERO)
            with builder.if_then(failed, likely=False):
                builder.ret(_ZERO)
        return Value(result, function.returns)


def _elements(node: ast.expr) -> list[ast.expr]:
    return node.elts if isinstance(node, ast.Tuple) else [node]
