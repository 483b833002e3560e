import json

import pytest

from tests.helpers import write
from tilesim.cli import main


@pytest.fixture
def explain(tmp_path, capsys):
    """Runs the command on a bundled name, a path, YAML text or a dict. Gives its JSON, with `text` and `exit`."""

    def command(workload, *options, machine="aie"):
        if isinstance(workload, dict) or "\n" in str(workload):
            workload = write(tmp_path, workload)
        path = tmp_path / "explained.json"
        code = main(["explain", machine, str(workload), "--json", str(path), *options])
        return json.loads(path.read_text()) | {"text": capsys.readouterr().out, "exit": code}

    return command
