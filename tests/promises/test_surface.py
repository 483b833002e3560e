"""Programs keep working: surface.txt lists the public names, arguments and flags, and only ever gains lines."""

import inspect
from argparse import ArgumentParser
from functools import cached_property
from importlib import import_module
from keyword import iskeyword
from pathlib import Path
from typing import Unpack, get_args, get_origin

import tilesim
from tilesim import dsl
from tilesim.cli import COMMANDS

PROMISED = Path(__file__).with_name("surface.txt")


def arguments(name, function):
    """A positional argument has its place, and one that may be left out has a question mark."""
    for place, each in enumerate(inspect.signature(function).parameters.values()):
        if each.kind == each.VAR_KEYWORD and get_origin(each.annotation) is Unpack:
            yield from (f"{name} {key}?" for key in get_args(each.annotation)[0].__annotations__)
        elif each.name != "self":
            position = f" @{place}" * (each.kind != each.KEYWORD_ONLY)
            yield f"{name} {each.name}{'?' * (each.default is not each.empty)}{position}"


def members(name, thing):
    yield name
    if inspect.isfunction(thing):
        yield from arguments(name, thing)
    elif inspect.isclass(thing) and thing is not dsl.DType:
        for key, member in inspect.getmembers(thing):
            if key[0] != "_" and (
                inspect.isfunction(member) or isinstance(member, property | cached_property)
            ):
                yield from members(f"{name}.{key}", member)


def surface():
    for module in tilesim, dsl:
        for name in module.__all__:
            yield from members(f"{module.__name__}.{name}", getattr(module, name))
    for command in COMMANDS:
        parser = ArgumentParser(add_help=False)
        import_module(f"tilesim.cli.{command}{'_' * iskeyword(command)}").add_options(parser)
        for action in parser._actions:
            yield from (f"tilesim {command} {flag}" for flag in action.option_strings or [action.dest])


def test_the_surface_is_the_promised_one():
    promised, today = set(PROMISED.read_text().splitlines()), set(surface())
    assert not promised - today, "programs that use these would break"
    assert not today - promised, "make these private, or document them and add them to surface.txt"
