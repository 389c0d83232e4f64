"""The emulated device must catch what it claims to catch, and offer nothing that CuPy lacks."""

import ctypes
import inspect
import re
from concurrent.futures import ThreadPoolExecutor
from types import ModuleType

import emulation
import numpy as np
import pytest
from emulation import Misuse, Race
from emulation.device import enqueue_kernel

VALUES = np.arange(6, dtype=np.float32)


@pytest.fixture
def streams(emulated):
    return [emulated.cuda.Stream(non_blocking=True) for _ in range(2)]


def pinned(cupy, values=VALUES):
    array = np.frombuffer(cupy.cuda.alloc_pinned_memory(values.nbytes), values.dtype, values.size)
    array[:] = values
    return array


def raw(array):
    """What is in the array's memory now, whatever is still queued."""
    return np.frombuffer(ctypes.string_at(array.data.ptr, array.nbytes), array.dtype)


def test_memory_is_aligned_and_dirty(emulated):
    array = emulated.empty(6, np.float32)
    assert array.data.ptr % 256 == 0
    assert np.isnan(array.get()).all()
    assert emulated.empty((0, 3)).data.ptr == 0
    with pytest.raises(Misuse, match="leaves"):
        emulated.ndarray((128,), np.float32, array.data + 4)
    with pytest.raises(emulated.cuda.memory.OutOfMemoryError):
        emulated.empty(1 << 40)


@pytest.mark.parametrize(
    "mix",
    [
        lambda cupy, x: np.asarray(x),
        lambda cupy, x: x + VALUES,
        lambda cupy, x: VALUES + x,
        lambda cupy, x: x + np.asarray(1.0),
        lambda cupy, x: x @ VALUES,
        lambda cupy, x: cupy.exp(VALUES),
        lambda cupy, x: cupy.concatenate([x, VALUES]),
        lambda cupy, x: cupy.where(VALUES > 0, x, x),
        lambda cupy, x: cupy.broadcast_to(VALUES, (2, 6)),
        lambda cupy, x: x.max(initial=0),
        lambda cupy, x: cupy.add.at(x.astype(np.int8), [0], 1),
    ],
)
def test_what_cupy_refuses_is_refused(cupy, mix):
    with pytest.raises(TypeError):
        mix(cupy, cupy.asarray(VALUES))


def test_it_strays_from_numpy_where_cupy_does(cupy):
    x = cupy.asarray(VALUES)
    assert x[cupy.asarray([7, -8])].tolist() == [1, 4]
    assert isinstance(x.sum(), cupy.ndarray) and isinstance(x[0], cupy.ndarray)
    assert (cupy.asarray([1.0]) // 0.1).tolist() == [10]
    assert cupy.fmod(cupy.asarray([2**60 + 1]), 2).tolist() == [0]
    with pytest.raises(NotImplementedError):
        cupy.multiply.at(x, [0], 2)


def test_no_write_through_equal_indices_is_sure_to_win(emulated):
    x = emulated.zeros(8, np.int64)
    x[emulated.arange(64) % 8] = emulated.arange(64)
    assert x.tolist() not in (list(range(8)), list(range(56, 64)))


def test_work_runs_only_when_it_is_waited_for(emulated, streams):
    first, second = streams
    with first:
        x = emulated.full(6, 1, np.float32)
        event = first.record()
        later = x + 1
    with second:
        second.wait_event(event)
        y = x * 3
    assert np.isnan(raw(x)).all() and not event.done
    second.synchronize()
    assert (raw(y) == 3).all() and event.done
    assert np.isnan(raw(later)).all()


def read(x):
    return x + 1


def write(x):
    x.fill(2)


def launch_reading(x):
    enqueue_kernel(lambda: None, [x.data.ptr + 4], [])


def launch_writing(x):
    enqueue_kernel(lambda: None, [], [x.data.ptr + 4])


@pytest.mark.parametrize("earlier", [read, write, launch_reading, launch_writing])
@pytest.mark.parametrize("later", [read, write, launch_reading, launch_writing])
def test_conflicting_accesses_need_an_event(emulated, streams, earlier, later):
    first, second = streams
    x = emulated.asarray(VALUES, blocking=True)
    with first:
        earlier(x)
    with second:
        if {earlier, later} & {write, launch_writing}:
            with pytest.raises(Race):
                later(x)
            second.wait_event(first.record())
        later(x)


def test_parts_of_one_allocation_do_not_conflict(emulated, streams):
    arena = emulated.empty(12, np.float32)
    for stream, part in zip(streams, (arena[:6], arena[6:]), strict=True):
        with stream:
            write(part)
            launch_writing(part)
    emulated.cuda.Device().synchronize()
    assert (arena.get() == 2).all()


def test_only_blocking_streams_wait_for_the_null_stream(emulated, streams):
    x = emulated.asarray(VALUES)
    with streams[0], pytest.raises(Race):
        read(x)
    with emulated.cuda.Stream():
        y = read(x)
    np.testing.assert_array_equal(y.get(), VALUES + 1)


def test_freed_memory_is_handed_out_again_at_once_on_its_own_stream(emulated, streams):
    first, second = streams
    with first:
        x = emulated.asarray(VALUES, blocking=True)
    address = x.data.ptr
    with second:
        read(x)
        del x
        assert emulated.empty(6).data.ptr != address
        with pytest.raises(Misuse, match="freed"):
            enqueue_kernel(lambda: None, [address], [])
    with first, pytest.raises(Race):
        emulated.zeros(6)


def test_pinned_copies_happen_when_the_stream_gets_there(emulated, streams):
    stream, x, source, target = streams[0], emulated.empty(6, np.float32), pinned(emulated), pinned(emulated)
    x.set(source, stream)
    x.get(stream, out=target, blocking=False)
    assert np.isnan(target).all()
    stream.synchronize()
    np.testing.assert_array_equal(target, VALUES)
    x.set(source, stream)
    source[0] = 7
    with pytest.raises(Race, match="changed pinned"):
        stream.synchronize()
    x.set(source, stream)
    del source
    with pytest.raises(Race, match="dropped"):
        pinned(emulated)


def test_pageable_copies_are_done_with_the_host_array_when_they_return(cupy):
    stream, x, source = cupy.cuda.Stream(non_blocking=True), cupy.empty(6, np.float32), VALUES.copy()
    x.set(source, stream)
    source[:] = 0
    np.testing.assert_array_equal(x.get(stream, blocking=False), VALUES)


def test_a_graph_replays_what_was_captured(emulated, streams):
    stream, x, calls = streams[0], emulated.asarray(VALUES, blocking=True), []
    with stream, emulation.counting() as counts:
        stream.begin_capture(emulated.cuda.runtime.streamCaptureModeThreadLocal)
        enqueue_kernel(lambda: calls.append(1), [], [x.data.ptr])
        for forbidden in (x.get, x.copy, stream.synchronize, lambda: x.set(VALUES), lambda: x @ x):  # noqa: F821
            with pytest.raises((Misuse, RuntimeError), match="captur"):
                forbidden()
        graph = stream.end_capture()
        graph.launch()
        graph.launch(stream)
        with pytest.raises(Race):
            graph.launch(streams[1])
        assert calls == []
        stream.synchronize()
    assert calls == [1, 1]
    assert counts == {"graph_launches": 2, "synchronizations": 1}
    del x
    with pytest.raises(Misuse, match="freed"):
        graph.launch(stream)
    successor = emulated.empty(6, np.float32)
    graph.launch(stream)  # a graph holds addresses, whoever has them now
    with pytest.raises(Race):
        read(successor)


def test_devices_do_not_mix(emulated, streams):
    x = emulated.asarray(VALUES)
    with emulated.cuda.Device(1):
        assert emulated.zeros(1).device.id == 1
        np.testing.assert_array_equal(x.get(), VALUES)
        for mix in (lambda: read(x), lambda: launch_reading(x), streams[0].__enter__):
            with pytest.raises((ValueError, Misuse, RuntimeError), match="device"):
                mix()


def test_each_thread_has_its_own_current_stream(cupy):
    def work(number):
        assert cupy.cuda.get_current_stream() == cupy.cuda.Stream.null
        with cupy.cuda.Stream(non_blocking=True):
            return sum((cupy.asarray(VALUES) * number).sum().item() for _ in range(20))

    with cupy.cuda.Stream(), ThreadPoolExecutor(4) as pool:
        assert list(pool.map(work, range(8))) == [300 * number for number in range(8)]


def test_other_libraries_arrays_are_shared_and_waited_for(emulated, streams):
    with streams[0]:
        x = emulated.asarray(VALUES)[1::2]
        foreign = type("Foreign", (), {"__cuda_array_interface__": x.__cuda_array_interface__})()
    for shared in (emulated.asarray(foreign), emulated.from_dlpack(x)):
        assert shared.data.ptr == x.data.ptr and shared.tolist() == [1, 3, 5]


@pytest.fixture
def real_cupy(installed_cupy):
    return installed_cupy or pytest.skip("CuPy is not installed")


def parameters_of(function):
    """Names, and whether any other keyword is taken. Cython writes a signature in the first line of the docstring."""
    try:
        parameters = inspect.signature(function).parameters.values()
    except ValueError:
        listed = re.match(r"[\w.]+\((.*)\)", function.__doc__)[1]
        return [part.partition("=")[0].split()[-1].lstrip("*") for part in listed.split(",") if part], False
    return [p.name for p in parameters], any(p.kind is p.VAR_KEYWORD for p in parameters)


def strays(ours, real, path):
    """The public names and parameters of ours that the real thing lacks, or has in another position."""
    if inspect.isfunction(ours):
        names, takes_any = parameters_of(real)
        for position, parameter in enumerate(inspect.signature(ours).parameters.values()):
            if parameter.kind is parameter.POSITIONAL_OR_KEYWORD and names[position:][:1] != [parameter.name]:
                yield f"{path}({parameter.name}) at {position}"
            if parameter.kind is parameter.KEYWORD_ONLY and parameter.name not in names and not takes_any:
                yield f"{path}({parameter.name})"
    elif isinstance(ours, int):
        yield from [path] * (ours != real)
    elif isinstance(ours, ModuleType | type) and ours is not real:
        for name in (name for name in vars(ours) if not name.startswith("_")):
            if hasattr(real, name):
                yield from strays(getattr(ours, name), getattr(real, name), f"{path}.{name}")
            else:
                yield f"{path}.{name}"


def test_all_that_is_offered_is_in_cupy(real_cupy):
    assert list(strays(emulation.stand_in(), real_cupy, "cupy")) == []


def test_the_comparison_with_cupy_can_fail(real_cupy):
    ours = ModuleType("cupy")
    ours.erf, ours.amax = None, lambda a, *, initial: None
    assert list(strays(ours, real_cupy, "cupy")) == ["cupy.erf", "cupy.amax(initial)"]
