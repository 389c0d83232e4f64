"""How a suite declares a case: a function of Paddle's values, and a feed for each of its parameters."""

import inspect
import zlib
from dataclasses import dataclass

import numpy as np

CASES = {}


@dataclass(frozen=True)
class Feed:
    array: np.ndarray
    declared_shape: list[int]


def case(*makers):
    """Each maker takes a generator, which is seeded by the case's name so that no case changes another's data."""

    def register(function):
        generator = np.random.default_rng(zlib.crc32(function.__name__.encode()))
        names = inspect.signature(function).parameters
        CASES[function.__name__] = function, {name: make(generator) for name, make in zip(names, makers, strict=True)}

    return register


def model(*makers):
    """Like `case`, for a class of layers, which is exported with its weights."""

    def register(layer_class):
        generator = np.random.default_rng(zlib.crc32(layer_class.__name__.encode()))
        names = list(inspect.signature(layer_class.forward).parameters)[1:]
        feeds = {name: make(generator) for name, make in zip(names, makers, strict=True)}
        CASES[layer_class.__name__] = layer_class, feeds
        return layer_class

    return register


def drawn(draw, shape, dtype):
    """A negative size is that many elements along an axis that the program declares as dynamic."""
    declared = [max(size, -1) for size in shape]
    return lambda generator: Feed(np.asarray(draw(generator, tuple(map(abs, shape))), dtype), declared)


def floats(*shape, low=-2.0, high=2.0, dtype="float32"):
    return drawn(lambda generator, size: generator.uniform(low, high, size), shape, dtype)


def complexes(*shape, dtype="complex64"):
    return drawn(lambda generator, size: generator.uniform(-2, 2, (*size, 2)) @ [1, 1j], shape, dtype)


def integers(*shape, low=0, high=10, dtype="int64"):
    return drawn(lambda generator, size: generator.integers(low, high, size), shape, dtype)


def mask(*shape):
    return integers(*shape, high=2, dtype="bool")


def given(values, dtype):
    return drawn(lambda generator, size: values, np.shape(values), dtype)


def boxes(*shape, extent):
    def draw(generator, size):
        corner = generator.uniform(0, 0.6 * extent, (*size[:-1], 2))
        return np.concatenate([corner, corner + generator.uniform(0.05, 0.6, corner.shape) * extent], -1)

    return drawn(draw, (*shape, 4), "float32")
