"""The manual is true: its code runs and prints what it shows, its links lead somewhere, and its tables are whole.

After a change that moves figures on purpose, `RENEW_DOCS=1 pytest tests/test_docs.py` rewrites those in the
```console blocks. Read the sentences around them again.
"""

import ast
import json
import os
import re
import shutil
from importlib import import_module

import pytest

from tests.frontends.onnx.models import resnet8
from tests.helpers import ROOT
from tests.pages import PAGES, blocks, commands, counterparts, execute, prose
from tilesim.frontends.schemas import PUBLISHED

DOCS = ROOT / "docs"
every_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


@every_page
def test_commands_print_what_the_page_shows(page, tmp_path, monkeypatch):
    for folder in "configs", "docs", "workloads":
        shutil.copytree(ROOT / folder, tmp_path / folder)
    if "pip install" in page.read_text():
        shutil.copytree(ROOT / "tilesim", tmp_path / "tilesim")
        for name in "pyproject.toml", "README.md", "LICENSE", "Makefile":
            shutil.copy(ROOT / name, tmp_path)
    if "resnet8.onnx" in page.read_text():
        resnet8().save(tmp_path).rename(tmp_path / "resnet8.onnx")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("COLUMNS", "120")
    lines, stale = page.read_text().split("\n"), []
    for command in commands(page):
        code, printed = execute(command)
        screen = "\n".join([f"$ {command.text}", *printed])
        failure_shown = re.search(
            r"error: |^(invalid|refused|failed)|deadlock in", "\n".join(command.shown.values())
        )
        assert code in ((2, 3, 4, 5) if failure_shown else (0,)), screen
        for number, line in counterparts(command, printed).items():
            assert line is not None, f"{page.name}:{number} is not in\n{screen}"
            if line != lines[number - 1]:
                stale.append(f"{page.name}:{number} is now: {line}")
                lines[number - 1] = line
    if stale and os.environ.get("RENEW_DOCS"):
        page.write_text("\n".join(lines))
    else:
        assert not stale, "\n".join(stale)


@every_page
def test_no_command_escapes_being_run(page):
    assert not [
        line for kind, text, line in blocks(page) if kind not in ("console", "sh") and "$ tilesim" in text
    ]


def anchors(page):
    headings = re.findall(r"^#+ (.*)$", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


def links(page):
    targets = re.findall(r"\]\(([^)\s]+)\)", re.sub(r"`[^`\n]*`", "", prose(page)))
    return [target for target in targets if "://" not in target]


@every_page
def test_links_lead_somewhere(page):
    broken = []
    for link in links(page):
        name, _, anchor = link.partition("#")
        target = page.parent / name if name else page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            broken.append(link)
    assert broken == []


def test_the_readme_leads_to_every_page():
    assert {f"docs/{page.name}" for page in PAGES[1:]} - set(links(PAGES[0])) == set()


def codes_in(tree):
    """A code is the first argument of what makes a diagnostic, or is held in something called `code`."""
    for node in ast.walk(tree):
        holders = []
        if isinstance(node, ast.Call) and ast.unparse(node.func).rpartition(".")[2] in MAKERS:
            holders = node.args[:1]
        elif (
            isinstance(node, ast.Assign) and ast.unparse(node.targets[0]).lstrip("(").split(",")[0] == "code"
        ):
            holders = [node.value]
        while holders:
            holder = holders.pop()
            if isinstance(holder, ast.IfExp):
                holders += holder.body, holder.orelse
            elif isinstance(holder, ast.Tuple):
                holders += holder.elts[:1]
            elif isinstance(holder, ast.Constant) and isinstance(holder.value, str):
                yield holder.value


MAKERS = {"Diagnostic", "invalid", "Mistake", "Resource", "past_limit"}
PASSED_ALONG = {"field", "kernel-assertion", "point", "race"}  # these reach their diagnostic through a table


def test_every_diagnostic_code_has_a_row_and_a_test():
    sources = [path.read_text() for path in (ROOT / "tilesim").rglob("*.py")]
    codes = {code for source in sources for code in codes_in(ast.parse(source))} | PASSED_ALONG
    table = (DOCS / "diagnostics.md").read_text().partition("\n## Codes\n")[2].partition("\n## ")[0]
    assert set(re.findall(r"^\| `([\w-]+)` \|", table, re.MULTILINE)) == codes
    tests = "".join(
        path.read_text() for path in (ROOT / "tests").rglob("*.py") if path.name != "test_docs.py"
    )
    assert {code for code in codes if f'"{code}"' not in tests and f"[{code}]" not in tests} == set()


def keys_of(schema, definitions, seen):
    """The keys of a form and of those inside it, but for the library kernels' arguments."""
    if isinstance(schema, list):
        for part in schema:
            yield from keys_of(part, definitions, seen)
    elif isinstance(schema, dict):
        if (name := schema.get("$ref", "").rpartition("/")[2]) and name not in seen:
            seen.add(name)
            yield from keys_of(definitions[name], definitions, seen)
        yield from schema.get("properties", ())
        parts = [schema.get(key) for key in ("anyOf", "items", "additionalProperties")]
        yield from keys_of([*parts, *schema.get("properties", {}).values()], definitions, seen)


@pytest.mark.parametrize(
    ("kind", "pages"),
    [
        ("machine", ["machines.md"]),
        ("workload", ["workloads.md", "by-hand.md", "files.md", "cpp-kernels.md"]),
    ],
)
def test_the_reference_has_every_key_of_a_tile_array(kind, pages):
    definitions = json.loads(PUBLISHED[kind].read_text())["definitions"]
    quoted = re.findall(r"`([^`\n]+)`", "".join(prose(DOCS / page) for page in pages))
    assert (
        set(keys_of(definitions["array"], definitions, set())) - set(re.findall(r"\w+", " ".join(quoted)))
        == set()
    )


LIMITS = {
    "A YAML file": "spec.document.MAX_FILE_BYTES",
    "Values in one": "spec.document.MAX_VALUES",
    "Nesting in one": "spec.document.MAX_NESTING",
    "An expression": "spec.expressions.MAX_LENGTH",
    "Params": "spec.scope.MAX_PARAM_CHAIN",
    "Files in a machine": "machine.load.MAX_FILES",
    "Tiles": "machine.model.MAX_TILES",
    "Nodes": "frontends.workload.load.MAX_NODES",
    "Link ends": "frontends.workload.links.MAX_LINK_ENDS",
    "Hand-written steps": "frontends.workload.load.MAX_STEPS",
    "Commands": "offload.commands.lists.MAX_COMMANDS",
    "Iterations": "frontends.workload.entries.MAX_ITERATIONS",
    "Depth": "frontends.workload.entries.MAX_DEPTH",
    "Elements": "formats.samples.MAX_ELEMENTS",
    "A kernel's weights": "formats.arrays.MAX_PRELOADED",
    "A text or CSV": "formats.beats.MAX_FILE_BYTES",
    "Numbers": "formats.beats.MAX_NUMBERS",
    "All outputs": "search.evaluate.MAX_OUTPUT_BYTES",
    "A kernel's trace": "dsl.recorder.MAX_STATEMENTS",
    "An MLIR file": "frontends.mlir.syntax.MAX_BYTES",
    "Words in one": "frontends.mlir.syntax.MAX_TOKENS",
    "Declarations": "frontends.mlir.declarations.MAX_DECLARATIONS",
    "FIFOs and flows": "frontends.mlir.declarations.MAX_STREAMS",
    "Objects in its": "frontends.mlir.pools.MAX_OBJECTS",
    "Steps in a launch": "frontends.mlir.sequence.MAX_STEPS",
    "Its arguments": "frontends.mlir.arguments.MAX_BYTES",
    "Points": "search.sweep.grid.MAX_POINTS",
    "Layers": "frontends.layers.load.MAX_LAYERS",
    "Weights of one": "frontends.layers.context.MAX_WEIGHTS",
}


@pytest.mark.parametrize("row", LIMITS)
def test_the_stated_limits_are_the_codes(row):
    module, _, name = LIMITS[row].rpartition(".")
    count, unit = re.search(
        rf"^\| {row}[^|]*\| ([\d,]+)( .B)?", prose(DOCS / "diagnostics.md"), re.MULTILINE
    ).groups()
    stated = int(count.replace(",", "")) * {None: 1, " MB": 2**20, " GB": 2**30}[unit]
    assert stated == getattr(import_module(f"tilesim.{module}"), name)
