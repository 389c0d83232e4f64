"""The generators of NumPy and of `random`. Each draw is a host call, so a run draws what plain Python would."""

from __future__ import annotations

import copy
import random
from collections.abc import Callable, Sequence
from contextvars import ContextVar
from typing import Any

import numpy as np

from ....ir.errors import TracingError
from ...tracing import Traced, call_rule
from ...tracing.trees import map_tree
from ..capture.inputs import Capture
from ..capture.kinds import GENERATORS
from .dispatch import as_operand, plain
from .host import call_on_host

_IN_USE: ContextVar[Sequence[Any]] = ContextVar("generators")


def method_of(function: Any) -> tuple[Any, str] | None:
    """The generator that a function draws from or seeds, and the name of the method."""
    if function is np.random.seed:
        return np.random.normal.__self__, "seed"
    owner = getattr(function, "__self__", None)
    return (owner, function.__name__) if isinstance(owner, GENERATORS) else None


def is_maker(function: Any) -> bool:
    return any(function is each for each in (np.random.default_rng, np.random.RandomState, random.Random))


class Draws:
    def __init__(self, capture: Capture) -> None:
        self._capture, self._trace = capture, capture.feeds.trace
        self.variables: list[str] = []  # of the generators, in the guards

    def make(self, maker: Any, arguments: Sequence[Any], keywords: dict[str, Any]) -> Any:
        """Each call makes a generator of its own, before the run."""
        guards = self._capture.guards
        if self._trace.builder.block is not self._trace.builder.program.block:
            raise TracingError("a generator cannot be made in a branch or a loop that depends on the data")
        seeds = [
            getattr(seed, "variable", None) or guards.constant(map_tree(plain, seed))
            for seed in (*arguments, *keywords.values())
            if not isinstance(seed, GENERATORS)
        ]
        if len(seeds) < len(arguments):
            return arguments[0]
        return self._capture.read(guards.read(f"{guards.constant(maker)}({', '.join(seeds)})", anew=True), "generator")

    def draw(self, generator: Any, name: str, arguments: Sequence[Any], keywords: dict[str, Any]) -> Any:
        origin = self._capture.origin_of(generator)
        variable = origin.variable if origin else self._capture.guards.constant(generator)
        self.variables += [variable] * (variable not in self.variables)
        number, is_shuffle = self.variables.index(variable), name == "shuffle"
        if is_shuffle and not isinstance(arguments[0], Traced):
            raise TracingError("only an array can be shuffled in a traced function")

        def call(source: Any, *given: Any, **named: Any) -> Any:
            given = (given[0].copy(), *given[1:]) if is_shuffle else given
            result = getattr(source, name)(*given, **named)
            return given[0] if is_shuffle else result

        def in_run(*given: Any, **named: Any) -> Any:
            generators = _IN_USE.get(None)
            return call(generator if generators is None else generators[number], *given, **named)

        def trial(*given: Any, **named: Any) -> Any:
            return call(copy.deepcopy(generator), *given, **named)

        with self._trace.in_rule():
            given, named = map_tree(as_operand, (tuple(arguments), dict(keywords)))
            out = arguments[0] if is_shuffle else named.pop("out", None)
            named |= {} if out is None or is_shuffle else {"size": map_tree(plain, out.shape)}
            result = call_on_host(self._trace, f"{type(generator).__name__}.{name}", in_run, given, named, trial=trial)
            if out is not None:
                call_rule(np.copyto, out, result)
        return None if is_shuffle else result if out is None else out


def drawing(run: Callable[..., Any], generators: Sequence[Any], *arguments: Any) -> Any:
    """Runs a program on these generators. If the run fails, they are put back as they were."""
    states, token = [_state_of(each) for each in generators], _IN_USE.set(generators)
    try:
        return run(*arguments)
    except Exception:
        for generator, state in zip(generators, states, strict=True):
            _restore(generator, state)
        raise
    finally:
        _IN_USE.reset(token)


def _state_of(generator: Any) -> Any:
    if isinstance(generator, np.random.Generator):
        return generator.bit_generator.state
    return generator.getstate() if isinstance(generator, random.Random) else generator.get_state(legacy=False)


def _restore(generator: Any, state: Any) -> None:
    if isinstance(generator, np.random.Generator):
        generator.bit_generator.state = state
    else:
        (generator.setstate if isinstance(generator, random.Random) else generator.set_state)(state)
