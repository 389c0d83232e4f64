"""Random NumPy functions, which must give under `to_static` what they give in plain Python.

A function is a list of statements. Its arrays hold small whole numbers, so the two must agree to the bit. Statements
write in place and through views, and branch and loop on the data. The function is called at several sizes, and it reads
and writes an argument and an object, which its caller changes too.
"""

import itertools
import linecache
from dataclasses import dataclass
from types import SimpleNamespace

import numpy as np
import piragua as pg

_SIZES = [2, 3, 4, 5, 7, 8, 9, 16, 17, 33, 35, 64]
_MOST_ELEMENTS, _LARGEST = 50_000, 1 << 20
_SLICES = ["1:", ":-1", "::2", "::-1", "1::3", "2:5", "-3:", ":"]

# {x} and {y} are earlier arrays, {axis} an axis of {x}, {part} an index along it, and {k} a small number.
_VIEWS = ["{x}.T", "{x}[{part}]", "np.flip({x}, {axis})", "np.swapaxes({x}, {axis}, -1)", "np.moveaxis({x}, {axis}, 0)"]
_NEW_ARRAYS = [
    *("{x}[::-1].T.reshape({x}.shape).copy()", "{x}.T.reshape(-1, {x}.shape[-1]).copy()", "{x}.flatten()"),
    *("{x} + {y}", "{x} - {y}[..., :1]", "{x} * {y}", "{x} * {k} - 1", "{x} % 5", "{x} // 2", "abs({x})", "-{x}"),
    *("np.maximum({x}, {y})", "np.where({x} > {k}, {x}, {y})", "np.clip({x}, -{k}, {k})", "({x} < {y}) * {x}"),
    *("{x}.sum({axis})", "{x} - {x}.max({axis}, keepdims=True)", "np.cumsum({x}, {axis})", "{x}.argmax({axis})"),
    *(
        "{x} @ {y}",
        "{x} @ np.swapaxes({x}, -1, -2)",
        "np.concatenate([{x}, {y}], {axis})",
        "np.stack([{x}, {y}], {axis})",
    ),
    *("np.roll({x}, {k}, {axis})", "np.pad({x}, 1)", "np.repeat({x}, 2, {axis})", "np.tile({x}, 2)", "np.tril({x})"),
    *("np.diff({x}, axis={axis})", "{x}[:-2] + {x}[1:-1] + {x}[2:]", "np.sort({x}, {axis})", "{x}[{x} > 0]"),
    *("np.take({x}, [1, 0, -1], {axis})", "{x}.astype(np.float32)", "{x}.astype(np.int32)", "{x} + {x}.shape[{axis}]"),
    *("{x} * state.factor + state.count", "{x} + state.table.sum()", "{x} * 2 if state.flag else -{x}"),
    *(
        "{x} + 1 if {y}.sum() > {k} else {x} * 2",
        "{x} + max({y}.min(), {y}.flat[0] - {k})",
        "np.maximum.accumulate({x}, {axis})",
    ),
    "pg.cond({x}.sum() > {k}, lambda: {x} + 1, lambda: {x} * 2)",
    "pg.while_loop(lambda i, y: i < {k}, lambda i, y: (i + 1, np.roll(y, 1, {axis}) + 1), [0, {x}])[1]",
]
_WRITES = [
    "{x} += {k}",
    "{x} *= -1",
    "{x} -= {y}",
    "{x}[{part}] = {k}",
    "{x}[{part}] += {y}[{part}]",
    "{x}[{x} > {k}] = 0",
    "{x}[{x} > 0] = {x}[{x} > 0] * 2 - {k}",
    "state.count += 1",
    "state.table[{k}] += {x}.max()",
    "state.table = state.table[::-1] - {k}",
    "if {y}.sum() > {k} and not {y}.min() < -{k}: {x}[{part}] += 1",
    "while {x}.max() > {k}: {x} //= 2",
    "for i in range(1, len({x})): {x}[i] += {x}[i - 1] % 3",
    "for i in range(len({x})): {x}[i:] -= {x}[:i].sum(0) % 2",
    "for i in range({x}.shape[-1]): {x}[..., i] = {x}[..., i : i + {k}].max(-1)",
    "for i, row in enumerate({x}):\n        if row.sum() > {k}: break\n"
    "        if i % 2: continue\n        {x}[i] = -row",
]
_STATEMENTS = [*(f"{{new}} = {value}" for value in [*_VIEWS * 3, *_NEW_ARRAYS]), *_WRITES * 2]


@dataclass(frozen=True)
class Function:
    statements: tuple[str, ...]
    calls: tuple[tuple[np.ndarray, ...], ...]

    def __str__(self):
        names = ["v0", "v1", *(line.partition(" = ")[0] for line in self.statements if " = " in line[:8])]
        results = [name for name in dict.fromkeys(names) if name.isidentifier()]
        lines = [
            "v0, v1 = first, second.copy()",
            *self.statements,
            f"return {', '.join(results[::3] + results[-2:])}",
        ]
        shapes = "; ".join(", ".join(f"{each.dtype}{list(each.shape)}" for each in call) for call in self.calls)
        return "\n    ".join([f"def function(first, second, state):  # {shapes}", *lines])

    def compiled(self):
        """Its source is kept where a notebook keeps that of a cell."""
        text, name = f"{self}\n", "<random function>"
        linecache.cache[name] = len(text), None, text.splitlines(keepends=True), name
        exec(compile(text, name, "exec"), names := {"np": np, "pg": pg})
        return names["function"]

    def observed(self, function):
        """After each call: the results, the arguments and the state."""
        state = _new_state()
        for first, second in self.calls:
            first = first.copy()
            results = function(first, second, _changed(state))
            yield [np.array(each) for each in (*results, first, *vars(state).values())]


def _new_state():
    return SimpleNamespace(factor=1.0, count=0, flag=False, table=np.arange(4.0))


def _changed(state):
    state.factor, state.flag = state.factor + 1, not state.flag
    state.table += 1
    return state


def make_function(random, length):
    rank, dtype = random.choice([1, 2, 2, 2, 3]), random.choice(["float64", "float32", "int64"])
    shapes = [[random.choice(_SIZES[: 12 if rank < 3 else 7]) for _ in range(rank)]]
    shapes += [[random.choice([size, size, size + 2]) for size in shapes[0]] for _ in range(random.randint(0, 2))]
    numbers = np.random.default_rng(random.randrange(1000))
    calls = tuple(tuple(numbers.integers(-3, 4, shape).astype(dtype) for _ in range(2)) for shape in shapes)
    statements, names = [], _run([], calls)
    while len(statements) < length:
        added = _draw(random, names)
        if (following := _run([*statements, *added], calls)) is not None:
            statements, names = statements + added, following
    return Function(tuple(statements), calls)


def _draw(random, names):
    """One statement, or now and then a long chain of one kind."""
    known, template = list(names), random.choice(_STATEMENTS)
    x, y = random.choice([known[-1], known[-1], random.choice(known)]), random.choice(known)
    axis = random.randrange(names[x].ndim)
    fields = {"y": y, "axis": axis, "k": random.randint(1, 3), "part": ":, " * axis + random.choice(_SLICES)}
    count = random.randint(4, 14) if template.startswith("{new}") and random.random() < 0.06 else 1
    chain = [x, *(f"v{len(known) + number}" for number in range(count))]
    return [template.format(x=old, new=new, **fields) for old, new in itertools.pairwise(chain)]


def _run(statements, calls):
    """The variables after the last call, or None unless every call works and keeps its numbers small."""
    state = _new_state()
    for first, second in calls:
        _changed(state)
        names = {"v0": first.copy(), "v1": second.copy()}
        for statement in statements:
            try:
                exec(statement, scope := {"np": np, "pg": pg, "state": state} | names)
                names = {name: value for name, value in scope.items() if name[0] == "v"}
            except (ValueError, TypeError, IndexError, pg.Error):
                return None
            if not all(
                x.ndim and 0 < x.size <= _MOST_ELEMENTS and abs(x).sum() < _LARGEST for x in list(names.values())[-1:]
            ):
                return None
        if not all(abs(x).sum() < _LARGEST for x in (*names.values(), state.table)):
            return None
    return names


def reduced_function(function, fails):
    """Without each statement that the failure does not need."""
    for number in reversed(range(len(function.statements))):
        shorter = Function(function.statements[:number] + function.statements[number + 1 :], function.calls)
        function = shorter if fails(shorter) else function
    return function
