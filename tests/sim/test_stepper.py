"""The SimPy model against the per-cycle stepper."""

from dataclasses import replace
from fractions import Fraction
from random import Random
from typing import get_args

import numpy as np
import pytest

from tests.frontends.tiles.test_round_trip import MACHINES, WIDTHS, fitting_designs
from tests.helpers import write
from tests.random_designs import WORDS, random_design
from tests.sim.steered_designs import steered_design
from tests.sim.test_engines import compare, compare_values
from tests.sim.wild_designs import wild_design
from tests.stepper import Stepper
from tilesim.analysis.outputs import arrays_of
from tilesim.design.jitter import jittered
from tilesim.design.ops import Op
from tilesim.design.tables import StreamEnd
from tilesim.search.candidate import prepare
from tilesim.sim.engine import simulate
from tilesim.sim.flow import ClosedForm, Recurrence


def assert_agrees(design, values=False):
    run, stepper = simulate(design, values), Stepper(design, values)
    arrived = design.iterations - 1 in run.ends
    stuck = not (arrived or run.overflows)
    ends = stepper.run(until=run.cycles) if stuck else stepper.run()
    assert stepper.end == run.cycles
    assert arrived == (len(ends) == design.iterations)
    if arrived:
        assert run.ends == {n: ends[n] for n in run.ends}
    if stuck:
        assert len(Stepper(design, values).run(until=run.cycles + 3000)) < design.iterations
    assert [(drop.push.channel, drop.cycle) for drop in run.drops] == stepper.drops
    assert [overflow[:3] for overflow in run.overflows] == stepper.overflows
    assert {poll.push.channel: poll.cycle for poll in run.polls} == stepper.polls
    assert {(each.push.channel, each.id): each.cycle for each in run.rewrites} == stepper.rewrites
    for name, rows in run.outputs.items() if values and arrived else ():
        assert [bytes(row) for row in rows] == [stepper.host_array(name, n) for n in range(len(rows))]
    for actor, accounts in run.accounts.items():
        for name, account in accounts.items() if not design.actors[actor].timing.continuous else ():
            assert working(account.cycles) == working(stepper.spent[name]), name
            assert (account.calls, account.words) == (stepper.calls[name], stepper.words[name]), name
    # The model counts the whole of a wait that was granted but not yet over when the run ended.
    cut_short = {actor.acquiring[0] for actor in stepper.actors if actor.acquiring}
    for name, lock in run.locks.items():
        counted = stepper.lock_waits[name]
        assert lock.wait_cycles >= counted if name in cut_short else lock.wait_cycles == counted, name
        waited = {actor: cycles for (each, actor), cycles in stepper.unreleased.items() if each == name}
        assert lock.waited == waited or name in cut_short, name
    return run


def working(cycles):
    return {reason: count for reason, count in cycles.items() if count and reason != "idle"}


@pytest.mark.parametrize("seed", range(40))
def test_every_cycle_agrees(seed, tmp_path):
    assert assert_agrees(random_design(seed, tmp_path)).finished


@pytest.mark.parametrize("first", range(0, 80, 40))
def test_designs_that_no_mapper_would_write_agree(first):
    designs = [wild_design(seed, brief=True) for seed in range(first, first + 40)]
    assert {assert_agrees(design).finished for design in designs} == {True, False}


@pytest.mark.parametrize("first", range(0, 60, 30))
def test_designs_that_follow_their_data_agree(first):
    runs = [assert_agrees(steered_design(seed), values=True) for seed in range(first, first + 30)]
    assert {run.finished for run in runs} == {True, False}
    assert any(run.polls for run in runs) and any(run.rewrites for run in runs)


def test_the_random_designs_have_every_operation():
    designs = [each for seed in range(30) for each in (wild_design(seed, brief=True), steered_design(seed))]
    assert {type(op) for design in designs for _, op, _ in design.operations()} == set(get_args(Op))


@pytest.mark.parametrize("machine", ["npu1", "npu2"])
def test_a_kernel_between_dram_ports_agrees(machine, tmp_path):
    workload = """
        inputs: {x: {dtype: int32, size: 256, data: ramp, via: dram}}
        kernels: {k: {use: copy, with: {dtype: int32, size: 64}}}
        outputs: {y: {via: dram}}
        links: [x -> k.in, k.out -> y]
    """
    assert assert_agrees(prepare(machine, write(tmp_path, workload)).design).finished


@pytest.mark.parametrize("seed", range(8))
def test_strides_through_memory_channels_agree(seed, tmp_path):
    random, lanes = Random(seed), {"i": 3}
    rows = {
        "offset": f"i * {random.choice([0, 4, 8])}",
        "sizes": [8, 8],
        "strides": [random.choice([16, 48]), 1],
    }
    workload = {
        "iterations": 3,
        "inputs": {"x": {"for": lanes, "dtype": "int32", "size": 512, "data": "ramp"}},
        "kernels": {"k": {"for": lanes, "use": "copy", "with": {"dtype": "int32", "size": 32}}},
        "outputs": {"y": {"for": lanes}},
        "links": [
            {"for": lanes, "from": "x[i]", "to": "k[i].in", "read": rows},
            {"for": lanes, "from": "k[i].out", "to": "y[i]"},
        ],
    }
    memory = {"count": 4, "interleave": "16 B", "bandwidth": f"{random.randint(300, 900)} MB/s"}
    machine = {"extends": "npu2", "interface": {"dram": {"burst": "64 B", "memory_channels": memory}}}
    design = prepare(write(tmp_path, machine, "mine.yaml"), write(tmp_path, workload)).design
    spread = replace(design, dram=design.dram._replace(memory_channels=None))
    assert assert_agrees(design).cycles > assert_agrees(spread).cycles
    compare(design)


def test_the_stepper_fails_on_an_operation_that_it_does_not_know():
    design = wild_design(0, brief=True)
    name, actor = next(iter(design.actors.items()))
    with pytest.raises(AttributeError, match="on_object"):
        Stepper(replace(design, actors={name: replace(actor, program=(object(),))})).run()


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


@pytest.mark.parametrize("machine", MACHINES)
def test_the_stepper_and_both_engines_agree_on_every_machine_and_width(machine, tmp_path):
    for number, width in enumerate(WIDTHS):
        path, settings = next(
            fitting_designs(machine, width, tmp_path, range(50 * number + 7, 50 * number + 99))
        )
        design = prepare(machine, path, settings).design
        assert assert_agrees(design).finished
        compare(design)
        compare_values(design)
