"""What a function reads is live, and what it writes is written."""

import collections
import copy
import dataclasses
import enum
import functools
import importlib
import linecache
import logging
import random
import time
import types
import typing

import numpy as np
import piragua as pg
import pytest
from parity import check_scenario

SCENARIOS = []
SCALE, CALLS = 1.0, 0
LOGGER = logging.getLogger(__name__)


def scenario(function):
    SCENARIOS.append(function)
    return function


@dataclasses.dataclass
class Particle:
    position: np.ndarray
    mass: float = 1.0
    trail: list = dataclasses.field(default_factory=list)

    def __post_init__(self):
        self.trail.append(self.mass * 2)

    def __add__(self, other):
        return Particle(self.position + other.position, self.mass + other.mass)


class Pair(typing.NamedTuple):
    left: np.ndarray
    right: float

    def product(self):
        return self.left * self.right * SCALE


class Mode(enum.Enum):
    SUM, MEAN = range(2)


class Layer:
    gain = 1.0

    def __init__(self):
        self.weight, self.__calls = np.ones(2), 0

    @property
    def doubled(self):
        return self.weight * 2

    @classmethod
    def scaled(cls, x):
        return x * cls.gain

    def __call__(self, x):
        self.__calls += 1
        return self.scaled(x) * self.doubled + self.__calls


class Shifted(Layer):
    __slots__ = ("shift",)

    def __call__(self, x):
        return super().__call__(x) + getattr(self, "shift", 0)


@scenario
def objects_and_their_classes_change(jit):
    layers, x = [Layer(), Shifted()], np.arange(2.0)
    forward = jit(lambda x: functools.reduce(lambda x, layer: layer(x), layers, x))
    changes = [
        lambda: None,
        lambda: layers[0].weight.fill(3),
        lambda: setattr(layers[1], "weight", np.ones((2, 2), "float32")),
        lambda: setattr(layers[1], "shift", 5),
        lambda: setattr(Shifted, "gain", 2.0),
        lambda: setattr(layers[0], "scaled", np.negative),
        lambda: layers.append(layers[0]),
        layers.reverse,
        lambda: delattr(Shifted, "gain"),
    ]
    return [(change(), forward(x)) for change in changes], vars(layers[1])


@scenario
def globals_and_cells_are_read_and_written(jit):
    global SCALE, CALLS
    SCALE, CALLS, total, seen = 1.0, 0, 0.0, []

    @jit
    def add(x):
        global CALLS
        nonlocal total
        CALLS += 1
        total += Pair(x, 2.0).product().sum()

    for SCALE in (1.0, 2.0, 3, -0.0):  # noqa: B007
        add(np.ones(2))
        seen.append((total, CALLS))
    return seen


@scenario
def functions_and_defaults_change(jit):
    apply = jit(lambda x, function: function(x))
    functions = [np.sin, np.cos, *(lambda x, k=k: x * k for k in (1, 2, 3)), functools.partial(np.add, 2), Layer()]
    return [apply(np.ones(2), function) for function in functions * 2]


@scenario
def options_change_inside(jit):
    options = types.SimpleNamespace(mode=Mode.SUM, axes=[0], table={"rate": 1}, names={"a"})

    @jit
    def reduce(x, options):
        total = (x.sum if options.mode is Mode.SUM else x.mean)(tuple(options.axes))
        return total * options.table.get("rate", 7) + ("b" in options.names) + options.mode.value

    changes = [options.axes.clear, options.table.clear, lambda: options.names.add("b")]
    changes += [lambda: setattr(options, "mode", Mode.MEAN), lambda: options.axes.append(1)]
    return [(reduce(np.ones((2, 3)), options), change()) for change in [*changes, list]]


@scenario
def records_pass_in_and_out(jit):
    @jit
    def step(particle, pair):
        particle.position += pair.left
        particle.trail.append(particle.position.sum())
        heavier = dataclasses.replace(particle + particle, mass=pair.right)
        return heavier, pair._replace(right=pair.right * 2), particle

    particles = [Particle(np.ones(2), mass) for mass in (1.0, 2.0, 3.0)]
    results = [step(each, Pair(np.ones(2), each.mass)) for each in particles]
    return results, [result[2] is each for result, each in zip(results, particles, strict=True)]


@scenario
def containers_are_changed_in_place(jit):
    @jit
    def rotate(queue, counts, seen):
        queue.append(queue.pop(0) * 2)
        counts[len(seen) % 2] += 1
        counts.pop("stale", None)
        seen.add(len(seen))
        return copy.deepcopy(queue)

    arguments = [np.ones(1), np.zeros(2)], collections.defaultdict(int, stale=1), set()
    return [rotate(*arguments) for _ in range(3)], arguments


@scenario
def a_log_is_added_to_and_later_read(jit):
    @jit
    def note(x, log, reads):
        log.append(x.sum())
        return len(log) if reads else 0

    log = []
    return [note(np.ones(2), log, reads) for reads in (False, False, False, True, True)], log


@scenario
def one_object_is_given_twice(jit):
    @jit
    def bump(first, second):
        first["n"] += 1
        first["x"] += 1
        return second["n"], second["x"].sum(), first is second

    one, other = ({"n": 0, "x": np.zeros(2)} for _ in range(2))
    return bump(one, other), bump(one, one), bump(one, other), bump(one, one | {"n": 5}), one, other


@scenario
def arguments_overlap(jit):
    @jit
    def add(target, source):
        target += source
        return source * 1

    x, grid = np.arange(6.0), np.arange(9.0).reshape(3, 3)
    pairs = [(x[:3], x[3:]), (x[1:4], x[:3]), (x[2:5], x[:3]), (x[::-1], x), (grid, grid.T), (grid[0], grid[:, 1])]
    return [add(*pair) for pair in pairs], x, grid


@scenario
def results_share_memory_as_they_would(jit):
    x = np.zeros((2, 2))
    same, row, flat, (top, _), fresh, part = jit(lambda x: (x, x[0], x.ravel(), np.split(x, 2), y := x + 1, y.T[1]))(x)
    x += 1
    fresh += 1
    return same is x, row, flat, top, part


@scenario
def a_reshape_shares_memory_only_if_it_can(jit):
    @jit
    def clear(x):
        x.reshape(-1)[1] = 0

    clear(x := np.ones((2, 2)))
    return x


@scenario
def generators_draw_in_order(jit):
    @jit
    def walk(x, rng, seed):
        for i in range(20):
            if rng.random() < 0.5:
                x[i % 3] += rng.normal(x[0] / 9, 2) + np.random.rand() + random.random()
        rng.shuffle(x)
        return np.random.default_rng(seed).integers(0, 9, len(x)), rng.choice(x, 2)

    np.random.seed(0)
    random.seed(0)
    x, rngs = np.zeros(3), [np.random.default_rng(seed) for seed in range(2)]
    return [walk(x, rng, seed) for seed, rng in enumerate(rngs * 2)], x, np.random.rand(), rngs[0].random()


@scenario
def changing_numbers_keep_pythons_meaning(jit):
    @jit
    def use(x, n):
        try:
            ratio = 1 / n
        except ZeroDivisionError:
            ratio = None
        return x[:n] * n, n**40, ratio, f"{n:03}", isinstance(n, int), max(n, 1), np.sqrt(abs(n)), n in (1, 2)

    return [use(np.ones(4, "int8"), n) for n in (1, 2, 0, -3, 100, True)]


@scenario
def types_are_numpys_and_pythons(jit):
    @jit
    def kinds(x):
        total = x.sum()
        tests = isinstance(x, np.ndarray), np.isscalar(total), type(total), type(len(x)), hasattr(x, "value")
        return tests, total, total.item(), np.where(total, 1, 2), np.allclose(x, x), len(x) ** 3 * 2**62, str(x.shape)

    return [kinds(np.ones(size, "float32")) for size in (2, 3)]


@scenario
def printing_and_generators_are_no_obstacle(jit):
    def scaled(values):
        for value in values:
            yield value * SCALE

    @jit
    def total(x):
        LOGGER.debug("given %s", x)
        print(f"{x.sum():.2f}", x)
        with np.errstate(all="ignore"):
            return sum(scaled(x)) / 0

    return total(np.ones(3))


@scenario
def a_function_without_source_is_live_too(jit):
    names = {"np": np, "layer": Layer(), "rate": 1.0}
    exec(
        "def f(x):\n layer.weight += rate; y = np.zeros(2); y[0] = x[0]\n return layer(y), isinstance(x, np.ndarray)",
        names,
    )
    function, results = jit(names["f"]), []
    for names["rate"] in (1.0, 2.0, 3.0):
        results.append(function(np.ones(2)))
    return results, names["layer"].weight


@scenario
def host_calls_give_other_sizes_and_types(jit):
    found = jit(lambda x: (len(np.unique(x, axis=0)), np.linalg.eigvals(x) * 2, len(np.roots(x[0]))))
    return [found(np.array(rows, float)) for rows in ([[1, 2], [1, 2]], [[0, -1], [1, 0]], [[2, 1], [1, 2]])]


@pytest.mark.parametrize("scenario", SCENARIOS)
def test_matches_plain_python(scenario):
    check_scenario(scenario)


def swallows(x):
    x += 1
    try:
        return x.tobytes()
    except BaseException:
        return None


def is_positive_definite(x):
    try:
        np.linalg.cholesky(np.diag(x))
    except np.linalg.LinAlgError:
        return False
    return True


def has_element(x):
    try:
        if x[0] == 0:
            _ = x[x.argmax() + 2]
    except IndexError:
        return False
    return True


def assigns_flat(x):
    x.flat = 0


def raises_after_writing(x):
    x += 1
    raise KeyError("late")


def fails_in_the_run(x):
    x += 1
    return x[x.astype(int) + 5]


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (swallows, r"tobytes(.|\n)*return x.tobytes\(\)"),
        (is_positive_definite, "positive definite"),
        (has_element, "out of range"),
        (assigns_flat, "flat"),
        (raises_after_writing, "late"),
        (fails_in_the_run, "out of range"),
        (lambda x: x * time.time(), "time.time"),
        (lambda x: len(str(x)), "no text"),
        (lambda x: lambda: x, "cannot return"),
        (lambda x, given=np.ma.masked_equal([1, 2], 2): x * given, "MaskedArray"),  # noqa: B008
        (lambda x, given=iter([1, 2]): x * next(given), "list_iterator"),  # noqa: B008
        (lambda x, given=collections.deque(): given.append(x), "deque"),
        (lambda x, given=np.broadcast_to(0.0, 2): np.add(x, 1, out=given), "read-only"),  # noqa: B008
    ],
)
def test_a_refusal_changes_nothing(function, message):
    with pytest.raises(pg.Error, match=message):
        pg.to_static(function, use_cinn=False)(x := np.zeros(2))
    assert not x.any()


def test_a_failed_run_draws_nothing():
    rng = np.random.default_rng(0)
    with pytest.raises(pg.Error, match="out of range"):
        pg.to_static(lambda x: x[rng.integers(5, 9)], use_cinn=False)(np.ones(2))
    assert rng.random() == np.random.default_rng(0).random()


def test_a_file_that_was_edited_is_not_believed(tmp_path, monkeypatch):
    (path := tmp_path / "edited_module.py").write_text("def f(x):\n    return x + 1\n")
    monkeypatch.syspath_prepend(tmp_path)
    module = importlib.import_module("edited_module")
    path.write_text("def f(x):\n    return x - 1\n")
    assert pg.to_static(module.f, use_cinn=False)(np.zeros(1)) == 1


def test_a_notebook_has_source_and_a_prompt_has_none(monkeypatch):
    text = "def f(x):\n    return x if x.sum() > 0 else -x\n"
    monkeypatch.setitem(linecache.cache, "<cell 1>", (len(text), None, text.splitlines(keepends=True), "<cell 1>"))
    exec(compile(text, "<cell 1>", "exec"), cell := {})
    exec(compile(text, "<stdin>", "exec"), prompt := {})
    assert pg.to_static(cell["f"], use_cinn=False)(-np.ones(1)) == 1
    with pytest.raises(pg.Error, match=r"cannot see into(.|\n)*<stdin>:2"):
        pg.to_static(prompt["f"])(np.ones(1))


def test_a_host_call_has_kernels_on_both_sides_and_cannot_be_saved(tmp_path):
    static, x = pg.to_static(lambda x: np.i0(x * 2 + 1) * 3 - x), np.linspace(0, 1, 5)
    np.testing.assert_allclose(static(x), np.i0(x * 2 + 1) * 3 - x)
    executor = pg.Executor(static.program, profile=True)
    executor.run({"x": x})
    names = [instruction.op.name.partition(".")[2] for instruction in executor.instructions]
    assert names == ["jit_kernel", "host_effect", "jit_kernel", "fetch"]
    assert "i0" in str(executor.profile)
    with pytest.raises(pg.Error, match=r"numpy\.i0(.|\n)*never name code"):
        pg.save(static.program, tmp_path / "f.piragua")
    with pytest.raises(pg.Error):
        pg.ir.parse(
            'program {\n builtin.host_call([]) {function = "os.getpid", dtypes = [], ranks = [], sizes = []}\n}'
        )
