"""A tally is a list of running totals: the cycles spent for each reason, then the work that was done."""

REASONS = (
    "idle",
    "busy",
    "lock",
    "lock_input",
    "lock_output",
    "memory",
    "stream",
    "cascade",
    "starved",
    "backpressure",
)
IDLE, BUSY, LOCK, LOCK_INPUT, LOCK_OUTPUT, MEMORY, STREAM, CASCADE, STARVED, BACKPRESSURE = range(
    len(REASONS)
)
CALLS, WORDS, MACS, PEAK, SIZE = range(len(REASONS), len(REASONS) + 5)

Tally = list[int]
