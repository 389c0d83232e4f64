import gc
import itertools
import random as python_random
import tracemalloc
import weakref

import networkx as nx
import numpy as np
import piragua as pg
import pytest
from hypothesis import given, settings
from piragua.executor.plan.sizes import Sizes
from piragua.ir.core.builder import clone
from piragua.ir.core.definition import Trait, find_definition
from piragua.kernels.library.registry import KERNELS
from random_programs import programs
from random_programs.maker import seeded
from support import assert_matches_eager, build, feed_of, kernels, random


def random_order(graph, seed):
    rank = dict(zip(graph, python_random.Random(seed).sample(range(len(graph)), len(graph)), strict=True))
    return list(nx.lexicographical_topological_sort(graph, key=rank.get))


def in_order(executor, order):
    """The executor's kernel program, with its instructions in this order."""
    program = clone(executor.kernel_program)
    twins = dict(zip(executor.kernel_program.block.ops, program.block.ops, strict=True))
    kernels = [twins[instruction.op] for instruction in order if not instruction.op.has(Trait.FETCH)]
    program.block.ops = [
        *(op for op in twins.values() if op.has(Trait.INTERFACE) and op.results),
        *kernels,
        *program.fetches,
    ]
    return program


@settings(max_examples=20)
@given(programs(most_steps=20))
def test_every_topological_order_gives_the_same_bits(case):
    executor = pg.Executor(case.program)
    cores = [pg.executor.InterpreterCore(in_order(executor, random_order(executor.graph, seed))) for seed in range(8)]
    assert len({tuple(result.tobytes() for result in seeded(core.run, case.feed)) for core in cores}) == 1


def layers(b, x, count, seed=0):
    for number in range(count):
        x = b.tanh(b.matmul(x, b.constant(random(x.shape[1], x.shape[1], seed=seed + number) / 8)))
    return x


def test_the_graph_orders_the_turns_in_a_slot():
    """The two chains share no value, so only their slots can put an edge between them."""
    executor = pg.Executor(build(lambda b, x: [layers(b, x, 3), layers(b, x, 3, seed=10)], [600, 64]))
    pairs = itertools.combinations(executor.instructions, 2)
    sharing = [(a, b) for a, b in pairs if any(name.startswith("slot") for name in b.writes & (a.reads | a.writes))]
    assert any("write a" in kind for *_, kind in executor.graph.edges(data="kind"))
    assert sharing and all(nx.has_path(executor.graph, *pair) for pair in sharing)


def test_a_kernel_borrows_a_free_slot_as_its_scratch_memory():
    """The wide tensor is dead by the time that the convolution needs room for its patches."""

    def function(b, x):
        for outputs, taps in [(2560, 1), (256, 1), (256, 3), (8, 1)]:
            x = b.relu(b.conv2d(x, b.constant(random(outputs, x.shape[1], taps, taps) / 30), paddings=[taps // 2] * 2))
        return x

    program = build(function, [None, 8, 14, 14])
    executor = pg.Executor(program)
    for count in (1, 3, 0):
        assert_matches_eager(program, feed_of(random(count, 8, 14, 14)), 1e-4, 1e-4, executor)
    (borrower,) = (each for each in executor.instructions if each.is_jit and each.op.kernel.variant(()).scratch)
    (frame,) = executor._core._idle_frames
    assert sum(name.startswith("slot") for name in borrower.writes) == 2
    assert len(frame.areas) == 1


def test_each_kind_of_edge():
    def function(b, x):
        b.builtin.set_variable(x, name="v")
        b.builtin.set_variable(x, name="v")
        old = b.builtin.get_variable(name="v", shape=[1])
        b.builtin.set_variable(x, name="v")
        return [old, b.print(x), b.print(x)]

    graph = pg.Executor(build(function, [1])).graph
    assert {kind for *_, kind in graph.edges(data="kind")} == {
        "read after write",
        "write after read",
        "write after write",
        "effect",
    }
    assert set(nx.transitive_reduction(graph).edges) == set(graph.edges)


def test_prints_keep_their_order(capsys):
    def function(b, x):
        for name, value in zip("abc", [layers(b, x, 3), x, x + 1], strict=True):
            b.print(value, message=name)
        return x

    pg.Executor(build(function, [1, 4])).run(feed_of(random(1, 4)))
    assert [line[0] for line in capsys.readouterr().out.splitlines()] == ["a", "b", "c"]


def test_a_value_is_freed_after_its_last_use(monkeypatch):
    made, alive = [], []

    def watched(xp, x):
        alive.append(sum(reference() is not None for reference in made))
        made.append(weakref.ref(result := xp.exp(x)))
        return result

    monkeypatch.setitem(KERNELS, find_definition("exp"), watched)
    pg.Executor(build(lambda b, x: b.exp(b.exp(b.exp(b.exp(x)))), [2]), use_cinn=False).run(feed_of([-1, -2]))
    assert alive == [0, 1, 1, 1]


def arena_bytes(executor):
    return executor._core._plan.arena.offsets(Sizes({}))[-1]


def test_a_chain_takes_turns_in_two_slots():
    executor = assert_matches_eager(
        build(lambda b, x: layers(b, x, 9), [1000, 64]), feed_of(random(1000, 64)), 1e-4, 1e-4
    )
    assert 2 <= arena_bytes(executor) / (1000 * 64 * 4) < 2.1


def test_branches_are_finished_one_at_a_time():
    def function(b, x):
        firsts = [layers(b, x, 1, seed=number) for number in range(6)]  # written breadth first
        return [b.sum(layers(b, first, 1), 0) for first in firsts]

    assert arena_bytes(pg.Executor(build(function, [1000, 64]))) / (1000 * 64 * 4) < 2.1


def test_a_residual_is_added_in_place_but_a_shift_is_not():
    def block(shift):
        def function(b, x):
            skip = layers(b, x, 1)
            return layers(b, layers(b, layers(b, skip, 1), 1, seed=3) + b.roll(skip, shift, axis=0), 1)

        program = build(function, [1000, 64])
        return arena_bytes(assert_matches_eager(program, feed_of(random(1000, 64)), 1e-4, 1e-4)) // (1000 * 64 * 4)

    assert (block(0), block(1)) == (2, 3)


def test_an_operand_is_not_overwritten_while_another_kernel_has_yet_to_read_it():
    def function(b, x):
        skip = layers(b, x, 1)
        return layers(b, layers(b, layers(b, skip, 2, seed=2) + skip, 1, seed=4) + skip, 1, seed=5)

    assert_matches_eager(build(function, [None, 16]), feed_of(random(9, 16)))


def test_shifting_right_reads_before_it_writes():
    def function(b, x):
        y = b.matmul(x, b.constant(np.eye(3, dtype=np.float32)))
        shifted = b.concat([b.slice(y, 0, 1, axes=1), b.slice(y, 0, 2, axes=1)], 1)
        return b.matmul(shifted + 0, b.constant(np.eye(3, dtype=np.float32)))

    assert pg.Executor(build(function, [None, 3])).run(feed_of([[1, 2, 3]]))[0].tolist() == [[1, 1, 2]]


def test_reused_memory_is_dirty_and_changes_size():
    def function(b, x):
        hidden = layers(b, x, 2)
        return [hidden, layers(b, b.cinn.pad(hidden, [1, 0], [2, 0]), 3), b.sum(layers(b, hidden, 2), 0)]

    program = build(function, [None, 16])
    executor = pg.Executor(program)
    for rows in (300, 2, 0, 5000, 7):
        assert_matches_eager(program, feed_of(random(rows, 16)), 1e-4, 1e-3, executor)


def test_small_independent_kernels_are_one_job():
    program = build(lambda b, x: [layers(b, x, 2, seed=2 * number) for number in range(5)], [64, 64])
    executor = assert_matches_eager(program, feed_of(random(64, 64)), executor=pg.Executor(program, threads=4))
    assert [len(wave) for wave in executor._core._plan.waves if wave[0].is_jit] == [5, 5]


def test_known_shapes_need_one_native_call_and_no_binding(monkeypatch):
    executor, feed = pg.Executor(build(lambda b, x: layers(b, x, 20), [None, 16])), feed_of(random(4, 16))
    expected = executor.run(feed)
    monkeypatch.delattr(Sizes, "evaluate")
    assert (len(kernels(executor)), len(executor._core._steps)) == (20, 1)
    np.testing.assert_array_equal(executor.run(feed), expected)


def test_what_is_kept_for_each_shape_is_bounded():
    executor = pg.Executor(build(lambda b, x: layers(b, x, 2), [None, 4]))

    def objects_after(sizes):
        for rows in sizes:
            executor.run(feed_of(np.ones((rows, 4), np.float32)))
        gc.collect()
        return len(gc.get_objects())

    assert objects_after(range(2000)) + 500 > objects_after(range(2000, 4000))


def held_after(executor, *row_counts, then=lambda: None):
    """The bytes that these runs leave allocated."""
    tracemalloc.start()
    for rows in row_counts:
        executor.run(feed_of(np.ones((rows, 24), np.float32)))
    then()
    held = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    return held


def test_one_large_input_does_not_cost_memory_for_good():
    executor = pg.Executor(build(lambda b, x: layers(b, x, 3), [None, 24]))
    assert held_after(executor, 100_000, *[10_000, 9000] * 8) < 5e6
    assert held_after(executor, 100_000, 10_000) > 9e6


def test_memory_is_released_at_once_on_request():
    executor = pg.Executor(build(lambda b, x: layers(b, x, 3), [None, 24]))
    last_result = 100_000 * 24 * 4  # the scope holds it
    assert held_after(executor, 100_000, 100_000, then=executor.release_memory) < 1.05 * last_result
    assert_matches_eager(executor.program, feed_of(random(5, 24)), executor=executor)


def test_dropping_an_executor_frees_its_memory_and_code():
    executor = pg.Executor(build(lambda b, x: layers(b, x, 2), [None, 24]))
    executor.run(feed_of(random(5, 24)))
    (frame,), (variant,) = executor._core._idle_frames, kernels(executor)[0].kernel.variants.values()
    watched = [weakref.ref(held) for held in (*(area.memory for area in frame.areas.values()), variant.code)]
    del executor, frame, variant
    gc.collect()
    assert [reference() for reference in watched] == [None, None]


@pytest.mark.parametrize("use_cinn", [True, False])
def test_a_long_program_needs_no_recursion(use_cinn):
    def chain(b, x):
        for _ in range(1500):
            x = b.abs(x) + 1
        return x

    assert pg.Executor(build(chain, [1]), use_cinn=use_cinn).run(feed_of([0])) == [1500]
