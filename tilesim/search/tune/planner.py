"""The Planner holds every part of a design to one period, so limits that are nearly tied move together."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from math import ceil, inf

from tilesim.graph.model import End, Input, Kernel, Link, Output, Port
from tilesim.machine.model import Machine
from tilesim.search.rewrites.draft import Draft
from tilesim.search.rewrites.kernels import obstacle
from tilesim.search.rewrites.orders import Inapplicable
from tilesim.search.tune.choices import Choice, Chooser
from tilesim.search.tune.plans import Limit, Plan, streams_for
from tilesim.search.tune.start import Start

MAX_SHARERS = 8  # kernels on one core

_STEP = 0.9  # each plan of a ladder aims at this share of the period before it
_LAST_STEP = 0.98  # and at this share, once that is out of reach
_SLACK = 2  # a design seldom gets nearer than this to an even load on every core
_BUSY = 0.9  # kernels that share a core may fill this much of the period, as they must also take turns

Streams = Counter[tuple[type, str]]  # of inputs and of outputs, by their `via`


class Planner:
    def __init__(self, start: Start, cores: int, ports: float = inf) -> None:
        self._start, self._draft, self._cores, self._ports = start, start.draft, cores, ports
        draft = self._draft
        self._counts = {name: len(draft.kernels(name)) for name in draft.families if draft.kernels(name)}
        reasons = {name: obstacle(draft, name) for name in self._counts}
        choosers = {
            name: Chooser(start.candidate, draft, name, cores) for name in reasons if not reasons[name]
        }
        self._choosers = {name: chooser for name, chooser in choosers.items() if chooser.is_timed}
        self._fixed = {
            name: max((bound.cycles for bound in start.bounds if bound.name == name), default=0)
            for name in self._counts
            if name not in self._choosers
        }
        floors = [
            Limit(bound.cycles, "DRAM has no more bandwidth")
            for bound in start.bounds
            if bound.kind == "dram"
        ]
        for name, cycles in self._fixed.items():
            floors.append(
                Limit(cycles, f"`{name}` can't be copied, as {reasons[name] or 'it does not run alone'}")
            )
        self._divisible: dict[Link, float] = {}  # these may be spread, and no kernel's choice decides how far
        for link in draft.links:
            cycles = start.transfer_cycles(draft, link)
            if whole := next((end for end in link.ends if not self._is_divisible(link, end)), None):
                floors.append(Limit(cycles, self._one_stream(whole)))
            elif not _has(link, Kernel) or _has(link, Port):
                self._divisible[link] = cycles
        self._floor = max(floors, default=Limit(1, "an iteration takes a cycle"))
        self.stop = self._floor.reason  # it says why the last plan that was asked for can't be made
        self.lacks_calls = False  # whether that is because an iteration has too few calls to share out

    def _one_stream(self, end: End) -> str:
        if end.node.name in self._draft.paced:
            return f"`{end.name}` keeps the pace of its own `clock`; --ports would let it take more streams"
        return f"`{end.name}` is one stream"

    def _is_divisible(self, link: Link, end: End) -> bool:
        if isinstance(end.node, Kernel):
            return end.node.name in self._choosers
        return link.packet is None and self._draft.takes_any_pattern(end.node)

    def plan(self, period: float) -> Plan | None:
        """Plans for a frame's period, on the fewest tiles. Returns None if no rewrite reaches it."""
        draft, cycles, self.lacks_calls = self._draft, period * self._draft.frames, False
        if self._floor.cycles > cycles:
            self.stop = self._floor.reason
            return None
        limits, choices, ports = [self._floor], {}, _ports(draft)
        for link, whole in self._divisible.items():
            limits.append(Limit(whole / (streams := streams_for(whole, cycles)), f"`{link.name}` is full"))
            for port in (end.node for end in link.ends if isinstance(end.node, Port)):
                ports[type(port), port.via] += streams - 1
        if ports.total() > self._ports:
            self.stop = f"it would take more than {self._ports:,} ports"
            return None
        if ports - (_ports(draft) | _interface(draft.machine)):
            self.stop = "it would take more ports than the interface row has"
            return None
        for name, chooser in self._choosers.items():
            if (choice := chooser.choose(cycles)) is None:
                self.lacks_calls = chooser.cycles(Choice()) * chooser.cores(Choice()) <= cycles * self._cores
                self.stop = f"the calls of `{name}` can't be shared out further"
                if not self.lacks_calls:
                    self.stop = f"it would take more than {self._cores:,} cores"
                elif chooser.streaming(Choice()) / chooser.steps > cycles:
                    self.stop = f"one stream carries all the data of a call of `{name}`"
                return None
            choices[name] = choice
        if not (draft.machine.memory_rows or self._pair_up(choices, cycles)):
            return None
        limits += [
            Limit(self._choosers[name].cycles(each), f"`{name}` is busy") for name, each in choices.items()
        ]
        cores = len({kernel.at or kernel for name in self._fixed for kernel in draft.kernels(name)})
        cores += sum(self._choosers[name].cores(choice) for name, choice in choices.items())
        dma = draft.machine.memory_tile.dma
        return Plan(
            self._start,
            choices,
            max(limits),
            cores,
            min(dma.mm2s, dma.s2mm),
            self._ports == inf,
        )

    def _pair_up(self, choices: dict[str, Choice], cycles: float) -> bool:
        """With no buffers to deal blocks out in, linked kernels need equal copies. Says whether they can have them."""
        ends = ([end.node.name for end in link.ends if end.operand] for link in self._draft.links)
        linked = [names for names in ends if len(names) > 1]
        while uneven := next(
            (x for x in linked if len({choices.get(n, Choice()).copies for n in x}) > 1), None
        ):
            copies = max(choices.get(name, Choice()).copies for name in uneven)
            for name in (name for name in uneven if choices.get(name, Choice()).copies < copies):
                choice = name in choices and self._choosers[name].choose(cycles, copies)
                if not choice:
                    self.stop = f"no memory tile can deal blocks out, and `{name}` can't be copied to match"
                    return False
                choices[name] = choice
        return True

    def ladder(self, period: float = inf) -> Iterator[Plan]:
        """Gives ever faster plans from that period on, until the cores run out or no rewrite helps."""
        step, last = _STEP, None
        while not (last and last.bound == self._floor):
            if plan := self.first(period):
                yield (last := plan)
            elif last and step == _STEP:
                step = _LAST_STEP
            else:
                return
            period = max(last.period * step, self._floor.cycles / self._draft.frames)
        self.stop, self.lacks_calls = self._floor.reason, False

    def first(self, period: float) -> Plan | None:
        """Plans for a period within the cores and the switches. Kernels share cores only if they must."""
        if not (plan := self.plan(period)):
            return None
        packings = (self.packed(plan, period, most) for most in range(1, MAX_SHARERS + 1))
        self.stop = f"it would take more than {self._cores:,} cores"
        plan = next((each for each in packings if each.cores <= self._cores), None)
        if plan and not _can_cross(plan):
            self.stop = "more streams would run to and from the cores than the switches carry"
            return None
        return plan

    def too_few_calls(self, goal: float) -> str | None:
        """Names the kernels whose cores would hold the design back, even with a core for each step of each call."""
        choosers, whole = self._choosers, Choice()
        even = sum(chooser.busy(whole) * chooser.cores(whole) for chooser in choosers.values()) / self._cores
        streams = (chooser.streaming(whole) / chooser.steps for chooser in choosers.values())
        least = {name: chooser.busy(whole) / chooser.steps for name, chooser in choosers.items()}
        name = max(least, key=least.__getitem__, default=None)
        return name if name and least[name] > max(goal, _SLACK * even, self._floor.cycles, *streams) else None

    def packed(self, plan: Plan, period: float, most: int) -> Plan:
        """Puts idle kernels on one core, `most` together at most, as far as that keeps a frame's period."""
        if any(kernel.at for kernel in self._draft.nodes("kernels")):
            return plan
        room, counts, loads = _BUSY * period * self._draft.frames, dict(self._counts), dict(self._fixed)
        for name, choice in plan.choices.items():
            counts[name], loads[name] = self._choosers[name].cores(choice), self._choosers[name].busy(choice)
        # Kernels that take turns would stall each other's streams, and a cascade needs its own row of cores.
        alone = [
            name
            for name in loads
            if not all(o.in_memory for o in self._draft.kernels(name)[0].operands.values())
        ]
        groups: list[tuple[list[str], int]] = []
        for name in sorted((name for name in loads if name not in alone), key=loads.__getitem__):
            names, fold = groups[-1] if groups else ([], most)
            like = names and counts[names[0]] == counts[name] and (len(names) + 1) * fold <= most
            if like and fold * sum(loads[each] for each in (*names, name)) <= room:
                names.append(name)
            else:
                groups.append(([name], max(1, int(min(most, counts[name], room / max(loads[name], 1))))))
        shares = tuple((tuple(names), fold) for names, fold in groups if len(names) * fold > 1)
        limits = [
            Limit(fold * sum(map(loads.__getitem__, names)), "a shared core is busy")
            for names, fold in shares
        ]
        cores = sum(ceil(counts[names[0]] / fold) for names, fold in groups) + sum(
            counts[name] for name in alone
        )
        return replace(plan, shares=shares, cores=cores, bound=max([plan.bound, *limits]))


def _ports(draft: Draft) -> Streams:
    ports = (node for node in draft.nodes("inputs", "outputs") if isinstance(node, Port))
    return Counter((type(port), port.via) for port in ports for _ in range(draft.streams(port)))


def _interface(machine: Machine) -> Streams:
    """The interface row has so many streams."""
    streams: Streams = Counter()
    if plio := machine.interface.plio:
        streams[Input, "plio"] = len(plio.columns) * plio.inputs
        streams[Output, "plio"] = len(plio.columns) * plio.outputs
    if dram := machine.interface.dram:
        streams[Input, "dram"] = len(dram.columns) * machine.interface.dma.mm2s
        streams[Output, "dram"] = len(dram.columns) * machine.interface.dma.s2mm
    return streams


def _can_cross(plan: Plan) -> bool:
    """Each stream between a kernel and a buffer or a port passes through the lowest row of cores."""
    machine = plan.start.draft.machine
    down, up = (machine.columns * n for n in (machine.compute.switch.south, machine.compute.switch.north))
    if plan.cores * 4 <= min(down, up):  # so few have too few DMA channels to fill it
        return True
    try:
        links = [link for link in plan.draft().links if link.packet is None]
    except Inapplicable:
        return True  # the search says why
    leaving = sum(isinstance(x.source.node, Kernel) and not all(e.operand for e in x.targets) for x in links)
    streamed = (x for x in links if not (isinstance(x.source.node, Port) and x.source.node.via == "rtp"))
    return leaving <= down and sum(not x.source.operand and _has(x, Kernel) for x in streamed) <= up


def _has(link: Link, kind: type) -> bool:
    return any(isinstance(end.node, kind) for end in link.ends)
