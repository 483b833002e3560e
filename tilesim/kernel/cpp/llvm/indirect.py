"""A call through a pointer becomes a choice among the functions whose addresses the module takes."""

import re

from tilesim.kernel.cpp.llvm.reader import NAME

_CALL = re.compile(
    rf"^(  (?:%{NAME} = )?)(?:tail )?call ([^@%\n]*) (%{NAME})\((.*)\)([^()\n]*)$", re.MULTILINE
)
_DEFINITION = re.compile(rf"^define ([^@\n]*) (@{NAME})\((.*)\)[^()\n]*{{$", re.MULTILINE)
_TYPE = r"<\d+ x \w+>|\b(?:void|ptr|i\d+|float|double|bfloat)\b"
_GROUP = re.compile(r"\((?:[^()]|\([^()]*\))*\)")  # the arguments of an attribute


def _types(text: str) -> tuple[str, ...]:
    return tuple(re.findall(_TYPE, re.sub(f"[%@]{NAME}", "", _GROUP.sub("", text))))


def with_direct_calls(text: str) -> str:
    """A pointer that is to none of the functions of its type stops the kernel."""
    choices: dict[tuple[str, ...], str] = {}

    def redirected(call: re.Match[str]) -> str:
        start, result, pointer, arguments, rest = call.groups()
        if "byval" in arguments or len(types := _types(result)) != 1:
            return call[0]
        name = choices.setdefault(types + _types(arguments), f"@tilesim_choice{len(choices)}")
        return (
            f"{start}call {types[0]} {name}({', '.join(filter(None, [f'ptr {pointer}', arguments]))}){rest}"
        )

    changed = _CALL.sub(redirected, text)
    taken = {
        name: _types(result) + _types(parameters)
        for result, name, parameters in _DEFINITION.findall(text if choices else "")
        if re.search(rf"{re.escape(name)}(?![\w.$(])", text)
    }
    for types, name in choices.items():
        changed += _choice(name, types, [function for function, own in taken.items() if own == types])
    return changed + "declare void @tilesim_stop()\n" * bool(choices)


def _choice(name: str, types: tuple[str, ...], functions: list[str]) -> str:
    result, arguments = types[0], [f"{each} %a{place}" for place, each in enumerate(types[1:])]
    lines = [f"define internal {result} {name}({', '.join(['ptr %f', *arguments])}) {{"]
    for number, function in enumerate(functions):
        returned = "" if result == "void" else f"%r{number}"
        lines += [
            f"  %is{number} = icmp eq ptr %f, {function}",
            f"  br i1 %is{number}, label %call{number}, label %next{number}",
            f"call{number}:",
            f"  {returned}{' = ' * bool(returned)}call {result} {function}({', '.join(arguments)})",
            f"  ret {result} {returned}",
            f"next{number}:",
        ]
    return "\n".join([*lines, "  call void @tilesim_stop()", "  unreachable", "}", ""])
