"""The native event loop. Each function stands for the model's method of the same name, less values and traces.

The arithmetic is not here: it is in the model's own methods, which `layout` lists. Only a cold cache imports this.
"""

from typing import Any

from tilesim.sim.clock import BLOCKED, FINISHED
from tilesim.sim.compiled import lines
from tilesim.sim.compiled.layout import DROP, FULL, LOOP, OVERFLOW, TOO_LATE
from tilesim.sim.compiled.typed import caster, native, room
from tilesim.sim.lock import LONG_AGO
from tilesim.sim.stream import NOBODY
from tilesim.sim.tally import BUSY, IDLE, WORDS

View = Any  # of one of the model's objects, in an image

_as_loop = caster(LOOP)


def kernel(frame: Any) -> int:
    loop = _as_loop(frame)
    agenda = loop.agenda
    while len(agenda) and not loop.fault:
        cycle = agenda[0] >> loop.rank_bits
        if cycle > loop.until or (loop.events <= 0 and cycle > loop.now):
            break
        actor = loop.actors[_soonest(agenda) - (cycle << loop.rank_bits)]
        loop.now = cycle
        loop.events -= 1
        actor.settle(actor.tally, cycle)
        actor.due = BLOCKED
        while not _step(loop, actor):
            pass
    return 0


@native
def _soonest(heap: View) -> Any:
    soonest, last = heap[0], heap.pop(len(heap) - 1)
    place, child, size = 0, 1, len(heap)
    while child < size:
        child += child + 1 < size and heap[child + 1] < heap[child]
        if last <= heap[child]:
            break
        heap[place] = heap[child]
        place, child = child, 2 * child + 1
    heap[place] = last
    return soonest


@native
def _ring(loop: View, actor: View, cycle: int) -> bool:
    if cycle > loop.horizon:
        return _give_up(loop, TOO_LATE)
    actor.due = cycle
    heap, key = loop.agenda, (cycle << loop.rank_bits) + actor.rank
    place = len(heap)
    heap.append(key)
    while place and heap[(place - 1) >> 1] > key:
        heap[place] = heap[(place - 1) >> 1]
        place = (place - 1) >> 1
    heap[place] = key
    return True


@native
def _give_up(loop: View, fault: int) -> bool:
    loop.fault = fault
    return True


@native
def _step(loop: View, actor: View) -> bool:
    line = actor.code[actor.pc]
    op = line.op
    actor.pc += 1
    if op == lines.AGAIN:
        return _again(loop, actor, line)
    if line.counter and not line.counter.wraps(loop):
        return False
    if op == lines.ACQUIRE:
        return _acquire(loop, actor, line)
    if op == lines.RELEASE:
        return _release(loop, actor, line)
    if op == lines.FINISH and not actor.left:
        return _finish(loop, actor, line.job)
    if op == lines.START or op == lines.FINISH or op == lines.MOVE:
        return _post(loop, actor, line)
    if op == lines.CALL:
        return _end_call(loop, actor, line.kernel, line.amount)
    if op == lines.DELAY:
        return _delay(loop, actor, line.amount, line.reason)
    if op == lines.TURN:
        actor.tally = line.tally
    elif op == lines.END:
        actor.due = FINISHED
    elif op != lines.PASS:
        return _use_queue(loop, actor, line)
    return bool(op == lines.END)


@native
def _delay(loop: View, actor: View, cycles: int, reason: int) -> bool:
    if not cycles:
        return False
    actor.reason, actor.ready = reason, actor.now + cycles
    return _ring(loop, actor, actor.ready)


@native
def _again(loop: View, actor: View, line: View) -> bool:
    if line.counter:
        if not line.counter.wraps(loop):
            actor.pc = line.amount
        return False
    spinning = actor.last_lap == actor.now
    actor.pc, actor.last_lap = line.amount, actor.now
    return spinning and _delay(loop, actor, 1, IDLE)


@native
def _acquire(loop: View, actor: View, line: View) -> bool:
    claim = line.claim
    actor.reason = line.reason
    if len(claim.lock.credits) < line.amount:
        claim.wanted = line.amount
        claim.lock.waiting.append(actor.rank)
        return True
    resume = _take(actor, claim, line.amount)
    return resume > actor.now and _ring(loop, actor, resume)


@native
def _take(actor: View, claim: View, count: int) -> Any:
    released = LONG_AGO
    for _ in range(count):
        released = max(released, claim.lock.credits.pop(0))
    return actor.granted(claim.lock.grant(claim, count, actor.issued(), released))


@native
def _release(loop: View, actor: View, line: View) -> bool:
    lock, issued = line.claim.lock, actor.issued()
    actor.next_lock_op = issued + actor.lock_interval
    if line.held:
        line.held.lock.end_hold(line.held, line.other, issued)
    if room(lock.credits) < line.amount:
        return _give_up(loop, OVERFLOW if len(lock.credits) + line.amount > loop.lock_limit else FULL)
    lock.count_release(line.claim, line.amount, issued)
    for _ in range(line.amount):
        lock.credits.append(issued)
    _serve_waiters(loop, lock)
    if len(lock.credits) > loop.lock_limit:
        return _give_up(loop, OVERFLOW)
    actor.reason = line.reason
    return issued + actor.lock_stall > actor.now and _ring(loop, actor, issued + actor.lock_stall)


@native
def _serve_waiters(loop: View, lock: View) -> None:
    place = 0
    while place < len(lock.waiting):
        waiter = loop.actors[lock.waiting[place]]
        claim = waiter.code[waiter.pc - 1].claim
        if len(lock.credits) >= claim.wanted:
            lock.waiting.pop(place)
            _ring(loop, waiter, _take(waiter, claim, claim.wanted))
        else:
            place += 1


@native
def _post(loop: View, actor: View, line: View) -> bool:
    if line.job:
        pipe, end = line.job.pipe, line.job.end
        words, start = _start(loop, actor, line.job, line.op == lines.START)
    else:
        pipe, end, words, start = line.pipe, line.other, line.amount, actor.now
        actor.reason = line.reason
    pipe.waiting[end] = actor.rank
    if pipe.closed:
        _post_to(loop, pipe.closed, pipe.waiting, end, words, start)
    else:
        _post_to(loop, pipe.shallow, pipe.waiting, end, words, start)
    return True


@native
def _post_to(loop: View, flow: View, waiting: View, end: int, words: int, start: int) -> None:
    flow.post(end, words, start * flow.ticks)
    certain = min(flow.reach)
    for end in range(len(waiting)):
        if flow.posted[end] <= certain and waiting[end] != NOBODY:
            actor, waiting[end] = loop.actors[waiting[end]], NOBODY
            _ring(loop, actor, actor.tail - flow.time(end, flow.posted[end] - 1) // -flow.ticks)


@native
def _start(loop: View, actor: View, job: View, first: bool) -> tuple[int, int]:
    """The words and the start of a transfer, or of its next burst."""
    start, setup = actor.ready if actor.continuous else actor.now + job.setup, job.setup
    if first and job.feeds:
        loop.feeds.sent(start)
    if not job.burst:
        actor.reason, actor.work = actor.stream_reason, job.work
        return job.words, start
    if first:
        actor.left = job.words
    else:
        actor.pc, setup = actor.pc - 1, 0
    words = min(actor.left, job.burst)
    streaming = job.cycles(words)
    start = loop.dram.start(actor.now + setup, words * job.word, streaming)
    actor.burst_granted(words, setup, streaming, start)
    return words, start


@native
def _finish(loop: View, actor: View, job: View) -> bool:
    actor.tally[WORDS] += job.words
    if job.writer and loop.drains.received(job.writer, job.words, actor.now + actor.drain):
        loop.end = loop.drains.last_end
        loop.until = min(loop.until, loop.end)
    return False


@native
def _end_call(loop: View, actor: View, kernel: View, spent: int) -> bool:
    cost, extra = kernel.costs[kernel.phase()], -spent
    kernel.calls += 1
    for overlap in kernel.overlaps:
        extra += overlap.cycles if overlap.carries(kernel.calls) else 0
    end = actor.charge(actor.tally, kernel, cost, extra)
    return end > actor.now and _ring(loop, actor, end)


@native
def _use_queue(loop: View, actor: View, line: View) -> bool:
    if line.op == lines.PUSH:
        return _push(loop, actor, line.queue, line.amount)
    if line.op == lines.WAIT:
        return _wait(loop, actor, line.queue)
    return _serve(actor, line.queue) if line.op == lines.SERVE else _done(loop, actor, line.queue)


@native
def _push(loop: View, actor: View, queue: View, entry: int) -> bool:
    if len(queue.tasks) >= queue.limit:
        return _give_up(loop, DROP)
    queue.pushes += 1
    queue.tasks.append(entry)
    channel = loop.actors[queue.channel]
    if channel.retry and channel.due == BLOCKED:
        _ring(loop, channel, actor.now)
    return _delay(loop, actor, actor.lock_interval, BUSY)


@native
def _wait(loop: View, actor: View, queue: View) -> bool:
    actor.retry = len(queue.finished) == 0
    if not actor.retry:
        return _delay(loop, actor, max(0, queue.finished.pop(0) - actor.now), IDLE)
    actor.reason, queue.host = IDLE, actor.rank
    actor.pc -= 1
    return True


@native
def _serve(actor: View, queue: View) -> bool:
    actor.reason, actor.retry = IDLE, len(queue.tasks) == 0
    actor.pc = 0 if actor.retry else queue.tasks[0]
    return bool(actor.retry)


@native
def _done(loop: View, actor: View, queue: View) -> bool:
    if not room(queue.finished):
        return _give_up(loop, FULL)
    actor.pc = 0
    queue.tasks.pop(0)
    if queue.awaited:
        queue.finished.append(actor.now + actor.drain)
    if queue.host != NOBODY:
        _ring(loop, loop.actors[queue.host], actor.now)
        queue.host = NOBODY
    return False
