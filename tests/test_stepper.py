"""The SimPy model against the per-cycle stepper."""

from fractions import Fraction
from random import Random

import numpy as np
import pytest

from tests.random_designs import WORDS, random_design
from tests.stepper import Stepper
from tilesim.analysis.outputs import arrays_of
from tilesim.analysis.timing import measure
from tilesim.design.jitter import jittered
from tilesim.design.tables import StreamEnd
from tilesim.sim.engine import simulate
from tilesim.sim.flow import ClosedForm, Recurrence


def assert_agrees(design):
    run, stepper = simulate(design, values=False), Stepper(design)
    ends = stepper.run()
    assert run.finished and len(ends) == design.iterations
    assert run.ends == {n: ends[n] for n in run.ends}
    assert run.cycles == ends[-1]
    timing = measure(run)
    for name, row in (timing.kernels | timing.channels).items():
        spent, stalls = stepper.spent[name], row.stalls
        locks = sum(cycles for reason, cycles in stalls.items() if reason.startswith("lock"))
        assert (row.busy, locks, sum(stalls.values()) - locks) == (
            spent["busy"],
            spent["lock"],
            spent["stream"],
        ), name
        assert row.idle >= 0
    assert {name: lock.wait_cycles for name, lock in timing.locks.items()} == {
        name: stepper.lock_waits[name] for name in timing.locks
    }


@pytest.mark.parametrize("seed", range(40))
def test_every_cycle_agrees(seed, tmp_path):
    design = random_design(seed, tmp_path)
    assert_agrees(design)


@pytest.mark.parametrize("seed", range(12))
def test_data_survives_any_delays(seed, tmp_path):
    design = random_design(seed, tmp_path)
    run = simulate(jittered(design, seed))
    assert run.finished and not run.hazards
    for values in arrays_of(run).values():
        np.testing.assert_array_equal(values.reshape(-1), np.arange(design.iterations * WORDS))


@pytest.mark.parametrize("seed", range(200))
def test_closed_form_is_the_recurrence(seed):
    random = Random(seed)
    periods = [Fraction(random.randint(4, 16), 4) for _ in range(random.randint(2, 5))]
    latencies = [random.randint(1, 9) for _ in periods[1:]]
    ends = [StreamEnd(periods[0])]
    ends += [StreamEnd(p, n, n + random.randint(1, 6)) for p, n in zip(periods[1:], latencies, strict=True)]
    fast, plain = ClosedForm(ends), Recurrence(ends)
    free = [0] * len(ends)
    for _ in range(300):
        end = random.choice([end for end in range(len(ends)) if fast.certain(end) == fast.posted[end]])
        if fast.posted[end]:
            free[end] = fast.time(end, fast.posted[end] - 1)
            assert free[end] == plain.time(end, fast.posted[end] - 1)
        words, start = random.randint(1, 12), free[end] + random.choice([0, 0, 4, 40])
        fast.post(end, words, start)
        plain.post(end, words, start)
