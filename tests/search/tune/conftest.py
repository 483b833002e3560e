from contextlib import nullcontext
from importlib import import_module

import pytest

from tilesim.search.sweep.local import Runner
from tilesim.search.sweep.point import answer


@pytest.fixture
def in_this_process(monkeypatch):
    """Starting a child would take longer than these small designs do."""
    runner = Runner(lambda jobs, _: ((n, answer(job)) for n, job in jobs.items()), 1)
    monkeypatch.setattr(import_module("tilesim.api.tune"), "launcher", lambda *_: nullcontext(runner))
