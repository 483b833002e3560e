"""Teaches numba to use an image's structs and lists as Python uses the objects that they copy."""

# mypy: allow-untyped-decorators

import inspect
import operator
from bisect import bisect_right
from collections.abc import Callable
from functools import cache
from typing import Any, TypeVar

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.imputils import RefType, iternext_impl, lower_getattr_generic, lower_setattr_generic
from numba.core.typing.templates import AbstractTemplate, AttributeTemplate, infer, infer_global
from numba.extending import (
    infer_getattr,
    intrinsic,
    lower_builtin,
    models,
    overload,
    overload_method,
    register_jitable,
    register_model,
)

from tilesim.sim.compiled.image import CAPACITY, ITEMS, LENGTH, Kind, List, Struct
from tilesim.sim.flow import forget

F = TypeVar("F", bound=Callable[..., Any])

# With everything inlined and no reference counts, the machine code needs nothing of numba's to run.
_OPTIONS = {"_nrt": False, "forceinline": True, "error_model": "numpy"}
_WORD = ir.IntType(64)
_POINTER = _WORD.as_pointer()


def native(function: F) -> F:
    return register_jitable(**_OPTIONS)(function)  # type: ignore[no-any-return]


class _Struct(types.Type):  # type: ignore[misc]
    def __init__(self, kind: Struct) -> None:
        self.kind = kind
        super().__init__(kind.name)

    def field(self, name: str) -> Any:
        link = self.kind.links.get(name)
        return type_of(link.kind if link else None)


class _List(types.Type):  # type: ignore[misc]
    """Not an `IterableType`, or numba would take its own `min`, which can raise."""

    def __init__(self, item: Any) -> None:
        self.item = item
        super().__init__(f"ListOf{item}")


class _Iterator(types.SimpleIteratorType):  # type: ignore[misc]
    """Points to two words on the stack: to its list, and to its next item."""


@cache
def type_of(kind: Kind) -> Any:
    if kind is None:
        return types.int64
    if isinstance(kind, List):
        return _List(type_of(kind.item))
    for method in kind.methods:
        _add_method(kind, method)
    return _Struct(kind)


_METHODS: dict[str, dict[Struct, Callable[..., Any]]] = {}


def _chooser(like: Callable[..., Any], by_first: Callable[[Any], Any]) -> Any:
    """For `overload`: picks an implementation by the first argument's type. numba must see plain parameters."""

    def choose(first: Any, *rest: Any) -> Any:
        return by_first(first)

    choose.__signature__ = inspect.signature(like)  # type: ignore[attr-defined]
    return choose


def _add_method(kind: Struct, method: Callable[..., Any]) -> None:
    name = method.__name__
    if name not in _METHODS:
        choose = _chooser(method, lambda struct: _METHODS[name].get(struct.kind))
        overload_method(_Struct, name, strict=False, jit_options=_OPTIONS)(choose)
    _METHODS.setdefault(name, {})[kind] = method


@register_model(_Struct)
@register_model(_List)
@register_model(_Iterator)
class _Model(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, typed: Any) -> None:
        super().__init__(manager, typed, _POINTER)


def _load(builder: Any, typed: Any, place: Any) -> Any:
    word = builder.load(place)
    if typed == types.int64:
        return word
    return builder.select(
        builder.icmp_signed("==", word, _WORD(0)), _POINTER(None), builder.gep(place, [word])
    )


def _store(builder: Any, typed: Any, place: Any, value: Any) -> None:
    if typed != types.int64:
        distance = builder.sub(builder.ptrtoint(value, _WORD), builder.ptrtoint(place, _WORD))
        value = builder.sdiv(distance, _WORD(_WORD.width // 8))
    builder.store(value, place)


@infer_getattr
class _Fields(AttributeTemplate):  # type: ignore[misc]
    key = _Struct

    def generic_resolve(self, struct: _Struct, name: str) -> Any:
        return struct.field(name) if name in struct.kind.fields else None


@lower_getattr_generic(_Struct)
def _get_field(context: Any, builder: Any, struct: _Struct, value: Any, name: str) -> Any:
    return _load(builder, struct.field(name), builder.gep(value, [_WORD(struct.kind.fields.index(name))]))


@lower_setattr_generic(_Struct)
def _set_field(context: Any, builder: Any, signature: Any, values: Any, name: str) -> None:
    struct, given = signature.args
    value = context.cast(builder, values[1], given, struct.field(name))
    _store(
        builder, struct.field(name), builder.gep(values[0], [_WORD(struct.kind.fields.index(name))]), value
    )


def caster(kind: Struct) -> Any:
    """A function that takes a pointer to be such a struct."""
    return intrinsic(lambda context, pointer: (type_of(kind)(pointer), lambda c, b, s, values: values[0]))


def _primitive(function: Any, arguments: tuple[Any, ...], result: Callable[[Any], Any]) -> Callable[[F], F]:
    """Gives `function` the decorated way to emit its code. That compiles much sooner than an overload."""

    class Template(AbstractTemplate):  # type: ignore[misc]
        key = function

        def generic(self, given: Any, keywords: Any) -> Any:
            if len(given) == len(arguments) and isinstance(given[0], arguments[0]):
                return result(given[0])(given[0], *arguments[1:])
            return None

    if isinstance(function, str):
        infer(Template)
    else:
        infer_global(function)(Template)
    return lower_builtin(function, *arguments)  # type: ignore[no-any-return]


@_primitive(bool, (_Struct,), lambda struct: types.boolean)
def _exists(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    return builder.icmp_unsigned("!=", values[0], _POINTER(None))


@_primitive(len, (_List,), lambda items: types.int64)
def _length(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    return builder.load(builder.gep(values[0], [_WORD(LENGTH)]))


def _place(builder: Any, items: Any, index: Any) -> Any:
    length = builder.load(builder.gep(items, [_WORD(LENGTH)]))
    index = builder.select(builder.icmp_signed("<", index, _WORD(0)), builder.add(index, length), index)
    return builder.gep(items, [builder.add(index, _WORD(ITEMS))])


@_primitive(operator.getitem, (_List, types.int64), lambda items: items.item)
def _get_item(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    return _load(builder, signature.return_type, _place(builder, *values))


@_primitive(operator.setitem, (_List, types.int64, types.int64), lambda items: types.none)
def _set_item(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    builder.store(values[2], _place(builder, *values[:2]))
    return context.get_dummy_value()


@intrinsic
def _header(context: Any, items: Any) -> Any:
    return types.CPointer(types.int64)(items), lambda c, b, s, values: values[0]


@intrinsic
def _remove(context: Any, items: Any, index: Any, count: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        items, index, count = values
        length = builder.sub(builder.load(items), count)
        builder.store(length, items)
        with builder.if_then(builder.icmp_signed("<", index, length)):
            gap = builder.gep(items, [builder.add(index, _WORD(ITEMS))])
            rest = builder.gep(gap, [count])
            cgutils.raw_memmove(builder, gap, rest, builder.sub(length, index), _WORD.width // 8)
        return context.get_dummy_value()

    return types.none(items, types.int64, types.int64), emit


@_primitive("getiter", (_List,), lambda items: _Iterator(f"IteratorOf{items.item}", items.item))
def _begin(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    with builder.goto_entry_block():
        state = builder.alloca(_WORD, 2)
    builder.store(builder.ptrtoint(values[0], _WORD), state)
    builder.store(_WORD(0), builder.gep(state, [_WORD(1)]))
    return state


@lower_builtin("iternext", _Iterator)
@iternext_impl(RefType.UNTRACKED)
def _next(context: Any, builder: Any, signature: Any, values: Any, result: Any) -> None:
    items, count = builder.inttoptr(builder.load(values[0]), _POINTER), builder.gep(values[0], [_WORD(1)])
    index = builder.load(count)
    more = builder.icmp_signed("<", index, builder.load(items))
    result.set_valid(more)
    with builder.if_then(more):
        result.yield_(_load(builder, signature.args[0].yield_type, _place(builder, items, index)))
        builder.store(builder.add(index, _WORD(1)), count)


def _on_lists(function: Any) -> Callable[[F], F]:
    def register(implementation: F) -> F:
        choose = _chooser(implementation, lambda items: implementation if isinstance(items, _List) else None)
        if isinstance(function, str):
            overload_method(_List, function, strict=False, jit_options=_OPTIONS)(choose)
        else:
            overload(function, strict=False, jit_options=_OPTIONS)(choose)
        return implementation

    return register


@native
def room(items: Any) -> Any:
    return _header(items)[CAPACITY] - len(items)


@_on_lists("append")
def _append(items: Any, value: int) -> None:
    """There must be `room`."""
    items[len(items)] = value
    _header(items)[LENGTH] += 1


@_on_lists("pop")
def _pop(items: Any, index: int) -> Any:
    value = items[index]
    _remove(items, index, 1)
    return value


@_on_lists(forget)
def _forget(items: Any, count: int) -> None:
    if count > 0:
        _remove(items, 0, count)


@_on_lists(bisect_right)
def _count_up_to(items: Any, value: int) -> int:
    """From the end, as what is looked for is nearly always recent."""
    count = len(items)
    while count and items[count - 1] > value:
        count -= 1
    return count


def _over_lists(pick: Callable[[int, int], int]) -> None:
    @_on_lists(pick)
    def extreme(items: Any) -> Any:
        best = items[0]
        for item in items:
            best = pick(best, item)
        return best


_over_lists(min)
_over_lists(max)
