"""Says which attention is long enough to be computed in strips, which cost a little time and save much memory.

Where the feeds decide the length, a program is compiled on the guess that it is short. The executor compiles it again
for the first run in which it is not.
"""

from __future__ import annotations

from ... import dims
from ...core.builder import Program, clone
from ...dims import Constraint, Dim, symbols_in

SHORT_ROWS, _LONG_ROWS = "the program was compiled for short attention", "the program was compiled for long attention"
MOST_WHOLE_ROWS = 2048


def are_long(rows: Dim, program: Program) -> bool:
    """If the feeds decide it, this notes the guess in the program. Rows that depend on data are taken as short."""
    if isinstance(rows, int) or dims.at_most(rows, MOST_WHOLE_ROWS):
        return dims.at_most(MOST_WHOLE_ROWS + 1, rows)
    feeds = program.feeds
    if not symbols_in(rows) <= program.feed_symbols:
        return False
    if any(each.reason == _LONG_ROWS for each in feeds[0].constraints):
        return True
    guess = Constraint(rows, "be at most", MOST_WHOLE_ROWS, SHORT_ROWS)
    feeds[0].constraints = tuple(dict.fromkeys([*feeds[0].constraints, guess]))
    return False


def for_long_rows(program: Program, guess: Constraint) -> Program:
    """The program for runs in which `guess` is wrong."""
    first = (rebuilt := clone(program)).feeds[0]
    others = (each for each in first.constraints if each.reason != SHORT_ROWS)
    first.constraints = (*others, Constraint(guess.right + 1, "be at most", guess.left, _LONG_ROWS))
    return rebuilt
