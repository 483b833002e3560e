"""`tilesim tune` searches the rewrites for the fastest design, or for the smallest that reaches a rate.

start      holds the user's own design, and what a run of it showed
costs      times one kernel alone, to learn what a call takes and whether it fits a tile
wiring     weighs the buffers and streams that a choice would add
choices    picks, for one family of kernels, the fewest tiles that keep a period
planner    makes those choices for every family, and bounds the period
plans      applies them to a draft, with the buffers and ports that they need
search     simulates each plan that its bound can't rule out
proof      holds the winner's outputs to the original's
tuning     takes those steps in order
saving     writes the winner
changes    says how two drafts differ
tables     gives the result as text and as JSON
"""
