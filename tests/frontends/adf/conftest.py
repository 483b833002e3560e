import numpy as np
import pytest

import tilesim
from tests.frontends.adf.cases import GRAPHS, X


@pytest.fixture
def case(monkeypatch, tmp_path):
    """Picks a case of graphs.cpp, and returns the file that its input reads. That holds X."""

    def pick(name):
        np.savetxt(data := tmp_path / "x.txt", X, "%d")
        monkeypatch.setenv("CASE", name)
        monkeypatch.setenv("DATA", str(data))
        return data

    return pick


@pytest.fixture
def run(case):
    def run_case(name, machine="aie", **options):
        case(name)
        return tilesim.run(machine, GRAPHS, **options)

    return run_case
