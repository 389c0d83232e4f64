"""Makes a failing program smaller. Any recipe gives a valid program, so each of its choices may be changed."""

import time
from dataclasses import replace

from .cases import replay

_MOST_TRIES = 300
_MOST_SECONDS = 300  # each try of a program that hangs takes long


def reduced(case, fails):
    """A simpler case for which `fails(case)` still holds."""
    tried = {repr(case).rpartition("\n")[0]}
    deadline = time.monotonic() + _MOST_SECONDS
    while True:
        before = case
        for edit in _edits(case.recipe.parts):
            if len(tried) > _MOST_TRIES or time.monotonic() > deadline:
                return case
            candidate = replay(replace(case.recipe, parts=edit(case.recipe.parts)))
            if _size(candidate) < _size(case) and (text := repr(candidate).rpartition("\n")[0]) not in tried:
                tried.add(text)
                case = candidate if fails(candidate) else case
        if case is before:
            return case


def _size(case):
    arrays = [array for group in (case.program.weights, *case.feeds) for array in group.values()]
    steps, choices = len(case.recipe.parts), sum(map(sum, case.recipe.parts))
    return len(list(case.program.block.walk())), steps, len(case.feeds), sum(array.size for array in arrays), choices


def _edits(parts):
    """Steps go first, from the last one back. Then each choice tries its simplest options."""
    for number in reversed(range(1, len(parts) - 1)):
        yield lambda parts, number=number: _without(parts, number)
    for simpler in (lambda _: 0, lambda choice: choice // 2, lambda choice: max(choice - 1, 0)):
        for number, part in enumerate(parts):
            for position in range(len(part)):
                yield lambda parts, place=(number, position, simpler): _changed(parts, *place)


def _without(parts, number):
    return parts[:number] + parts[number + 1 :] if number < len(parts) - 1 else parts


def _changed(parts, number, position, change):
    return tuple(
        tuple(change(choice) if (row, column) == (number, position) else choice for column, choice in enumerate(part))
        for row, part in enumerate(parts)
    )
