"""The machine's and the workload's schemas say which model reads which part of a file."""

import inspect
import json
from collections.abc import Mapping
from typing import Any, get_type_hints

from tilesim.design import patterns
from tilesim.dsl import Array, Kernel
from tilesim.formats import arrays
from tilesim.frontends.layers import entries as network
from tilesim.frontends.layers.operators import OPERATORS
from tilesim.frontends.schemas.fields import (
    Fields,
    Json,
    choice,
    either,
    list_of,
    mapping,
    named,
    one_or_more,
)
from tilesim.frontends.tiles import entries as by_hand
from tilesim.frontends.workload import entries
from tilesim.kernel.library import LIBRARY
from tilesim.kernel.library.accelerators import LIBRARIES
from tilesim.machine.accelerators import ACCELERATORS
from tilesim.machine.device import DATA_KEYS
from tilesim.machine.model import Machine, Tile
from tilesim.offload.commands import entries as queued
from tilesim.spec.bundled import bundled
from tilesim.spec.schema import Schema

_TEXT = {"type": "string"}


def text_of(kind: str) -> str:
    """Writes a definition a line, so that a change to a model is a short diff."""
    fields, root = {"machine": _machine, "workload": _workload}[kind]()
    head = {"$schema": "http://json-schema.org/draft-07/schema#", "title": f"tilesim {kind}", **root}
    return f'{{\n{_lines(head)},\n"definitions": {{\n{_lines(dict(sorted(fields.definitions.items())))}\n}}\n}}\n'


def _lines(table: Json) -> str:
    return ",\n".join(f"{json.dumps(key)}: {json.dumps(value)}" for key, value in table.items())


def _machine() -> tuple[Fields, Json]:
    """A file that `extends` another may hold any few keys, and needn't say which kind it is."""
    fields = Fields(partial=True)
    extends = fields.define("extends", one_or_more(either({"enum": list(bundled("configs"))}, _TEXT)))
    forms = [
        fields.define(kind, fields.model(model, extends=extends, kind=choice([kind])))
        for kind, model in {"array": Machine, **ACCELERATORS}.items()
    ]
    return fields, either(*forms)


def _workload() -> tuple[Fields, Json]:
    """The key under which a workload moves its data tells the kind of machine that it is for."""
    parts = _Workload()
    root = parts.define("array", parts.on_array())
    for kind in ACCELERATORS:
        form = parts.define(kind, parts.on_accelerator(kind))
        root = {"if": {"required": [DATA_KEYS[kind]]}, "then": form, "else": root}
    layered = parts.define("layers", parts.of_layers())
    return parts, {"if": {"required": ["layers"]}, "then": layered, "else": root}


def _ref(name: str) -> Json:
    return {"$ref": f"#/definitions/{name}"}


class _Workload(Fields):
    def __init__(self) -> None:
        super().__init__()
        self._scalar, self._names = self.of(int), one_or_more(self.of(str))
        self._loops = self.define("for", one_or_more(named(self._scalar)))
        self._credits = self.define("credits", one_or_more(either(_TEXT, named(self._scalar))))
        self._params = named(self.of(bool))
        generated = self.of(arrays.RandomEntry), self.of(arrays.FileEntry), {"enum": ["zeros", "ramp"]}
        tiling = either(self.of(patterns.AmdTiling), self.of(patterns.IronTiling))
        self.forms[Tile] = self.of(tuple[int, int])
        self.forms[patterns.PatternEntry] = self.define("pattern", one_or_more(tiling))
        self.forms[arrays.Source] = self.define("data", either(*generated, _TEXT, {"type": "array"}))
        self.forms[Array] = self.forms[arrays.Source]

    def on_array(self) -> Json:
        rotation = either(self._names, self.of(by_hand.RotationEntry))
        descriptors = one_or_more(self._repeated("descriptor", by_hand.BdEntry, **self._locking()))
        task = self._repeated("task", by_hand.ChainEntry, descriptors=descriptors)
        host = self._steps("host", push=_TEXT, descriptors=descriptors, wait=_TEXT)
        core = self._steps("core", call=_TEXT, reads=self._names, writes=self._names, every=self._scalar)
        sketch = {"steps": self._steps("sketch"), "memories": named(rotation)}
        cpp = {"defines": named({}), "constructor": list_of(either(self._scalar, self.of(entries.OwnArray)))}
        channel = {"descriptors": descriptors, "tasks": list_of(task)}
        return self.model(
            entries.WorkloadEntry,
            params=self._params,
            inputs=named(self._repeated("input", entries.InputEntry)),
            buffers=named(self._repeated("buffer", entries.BufferEntry)),
            kernels=named(self._kernel("array", entries.KernelEntry, LIBRARY, **cpp, **sketch)),
            outputs=named(self._repeated("output", entries.OutputEntry)),
            links=list_of(
                either({**_TEXT, "pattern": "->|\u2192"}, self._repeated("link", entries.LinkEntry))
            ),
            memories=named(self._repeated("memory", by_hand.MemoryEntry)),
            locks=named(self._repeated("lock", by_hand.LockEntry)),
            channels=named(self._repeated("channel", by_hand.ChannelEntry, **channel)),
            cores=named(self._repeated("core", by_hand.CoreEntry, steps=core)),
            host=self.model(by_hand.HostEntry, steps=host),
        )

    def of_layers(self) -> Json:
        tensor = self.define("tensor", either(_TEXT, self.of(network.ViewEntry)))
        forms = [
            self._repeated(f"layer-{use}", model, use={"const": use}, **{"in": one_or_more(tensor)})
            for use, (model, _) in OPERATORS.items()
        ]
        group = self._repeated("layer-group", network.GroupEntry, layers=_ref("layer-list"))
        return self.model(
            network.NetworkEntry,
            params=self._params,
            inputs=named(self.define("network-input", self.model(network.InputEntry))),
            layers=self.define("layer-list", named(either(*forms, group))),
            outputs=named(either(_TEXT, self.define("network-output", self.model(network.OutputEntry)))),
        )

    def on_accelerator(self, kind: str) -> Json:
        buffer = queued.LramBufferEntry if kind == "torq" else queued.DdrBufferEntry
        kernel: type[Schema] = queued.SliceKernelEntry if kind == "torq" else queued.FpgaKernelEntry
        commands = _ref("commands")
        forms = [
            self._repeated("upload", queued.UploadEntry),
            self._repeated("launch", queued.LaunchEntry),
            self._repeated("download", queued.DownloadEntry),
            self._repeated("group", queued.GroupEntry, do=commands),
        ]
        self.define("commands", list_of(either({"const": "finish"}, *forms)))
        return self.model(
            queued.WorkloadEntry,
            params=self._params,
            inputs=named(self._repeated("host-input", queued.HostInputEntry)),
            buffers=named(self._repeated(f"{kind}-buffer", buffer)),
            kernels=named(self._kernel(kind, kernel, LIBRARIES[kind], buffers=named(_TEXT))),
            outputs=named(self._repeated("host-output", queued.HostOutputEntry)),
            setup=commands,
            queue=commands,
            sequencer=commands,
        )

    def _repeated(self, name: str, model: type[Schema], /, **written: Json) -> Json:
        """Describes an entry that `for` may make copies of."""
        return self.define(name, self.model(model, **written, **{"for": self._loops}))

    def _locking(self) -> dict[str, Json]:
        return {"acquire": self._credits, "release": self._credits}

    def _steps(self, whose: str, **verbs: Json) -> Json:
        steps = _ref(f"{whose}-steps")
        usual = {"cycles": self._scalar, "repeat": self._scalar, "steps": steps, "for": self._loops}
        return self.define(f"{whose}-steps", list_of(mapping(self._locking() | verbs | usual)))

    def _kernel(self, kind: str, model: type[Schema], library: Mapping[str, Kernel], **written: Json) -> Json:
        """What `with` takes follows from `use`."""
        written |= {"use": either({"enum": sorted(library)}, _TEXT), "with": named({}), "for": self._loops}
        cases = [
            {
                "if": {"properties": {"use": {"const": name}}, "required": ["use"]},
                "then": {
                    "properties": {"with": self.define(f"{kind}-{name}", self._arguments(library[name]))}
                },
            }
            for name in sorted(library)
        ]
        return self.define(f"{kind}-kernel", self.model(model, **written) | {"allOf": cases})

    def _arguments(self, kernel: Kernel) -> Json:
        hints: dict[str, Any] = get_type_hints(kernel.function)
        _, *parameters = inspect.signature(kernel.function).parameters.values()
        properties = {parameter.name: self.of(hints[parameter.name]) for parameter in parameters}
        return mapping(properties, [p.name for p in parameters if p.default is p.empty])
