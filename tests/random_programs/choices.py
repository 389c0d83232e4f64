"""Every decision that shapes a program, recorded so that it can be made again in a simpler way."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Recipe:
    """`parts` has the choices for the first tensor, then for each step, then for the fetches."""

    exact: bool
    mixed_places: bool
    parts: tuple[tuple[int, ...], ...]


class Choices:
    """Draws from `random`, or else replays `parts`. A choice is a position among options, of which 0 is simplest."""

    def __init__(self, random=None, parts=()):
        self._random, self._parts, self._pending = random, iter(parts), iter(())
        self.made = []

    def start_part(self):
        self._pending = iter(next(self._parts, ()))
        self.made.append([])

    def pick(self, options):
        position = self._random.randrange(len(options)) if self._random else next(self._pending, 0) % len(options)
        self.made[-1].append(position)
        return options[position]

    def number(self, low, high):
        return self.pick(range(low, high + 1))

    def one_in(self, count):
        return self.number(1, count) == count

    def flag(self):
        return self.one_in(2)

    def shuffled(self, options):
        left = list(options)
        return [left.pop(self.number(0, len(left) - 1)) for _ in options]
