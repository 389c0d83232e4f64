"""The steps that start a copy between the host and a GPU, and that wait for one."""

from __future__ import annotations

from collections.abc import Iterable

from .frame import GpuFrame


class Copy:
    def __init__(self, source: int, target: int, frees: Iterable[int], *, to_device: bool, is_for_fetch: bool) -> None:
        self._source, self._target, self._frees = source, target, list(frees)
        self._to_device, self._is_for_fetch = to_device, is_for_fetch

    def __call__(self, frame: GpuFrame) -> None:
        stays = self._is_for_fetch and frame.keeps_results
        frame.move(self._source, self._target, to_device=self._to_device or stays)
        for register in self._frees:
            frame.values[register] = None


class Await:
    """A wait, which stands for the edges of the graph that lead from another stream to the next step."""

    def __init__(self, registers: Iterable[int]) -> None:
        self._registers = list(registers)

    def __call__(self, frame: GpuFrame) -> None:
        frame.wait_for(self._registers)
