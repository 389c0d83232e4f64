"""What a call on a GPU has under way: copies that have not arrived, and kernels that may have failed."""

from __future__ import annotations

import contextlib
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from ....ir.core.operations import Operation
from ....kernels.jit.failures import failure_in
from ....scope.device import is_on_device, working_on
from ....scope.streams import Streams, Transfer
from ..frame import Frame


class Parameters(NamedTuple):
    arrays: Iterable[Any]
    stream: Any  # whose pool they go back to when they are dropped, whatever other streams still have to do with them


class DeviceCall:
    """Belongs to one frame. No device memory outlives a call: CuPy's pool keeps that, for each stream apart."""

    def __init__(self, values: list[Any], device: Any, parameters: Parameters, *, has_state: bool) -> None:
        self._values, self._device, self._parameters, self._has_state = values, device, parameters, has_state
        with device:
            self.streams = Streams()
        self.keeps_results = False
        self._transfers: dict[int, Transfer] = {}  # by the register that each will fill
        self._status: Any = None
        self._suspects: dict[int, Operation] = {}  # by tag

    @contextlib.contextmanager
    def running(self, *, keeps_results: bool) -> Iterator[None]:
        self.keeps_results = keeps_results
        with working_on(self._device):
            try:
                yield
            finally:
                self._abandon()
                self._outlast_the_stream()

    def move(self, source: int, target: int, *, to_device: bool) -> None:
        """Start to fill one register from another. Nothing may read it before `wait_for`."""
        array = self._values[target] = self._values[source]
        if is_on_device(array) != to_device:
            self._values[target] = None
            self._transfers[target] = self.streams.upload(array) if to_device else self.streams.download(array)

    def wait_for(self, registers: Iterable[int]) -> None:
        for register in registers:
            if (transfer := self._transfers.pop(register, None)) is not None:
                self._values[register] = self.streams.finish(transfer)
                if not transfer.is_upload:
                    self.check()

    def deliver(self, registers: Iterable[int]) -> None:
        """End the call with these where the caller wants them."""
        self.wait_for(list(self._transfers))
        for register in dict.fromkeys(registers):
            self.move(register, register, to_device=self.keeps_results)
        self.wait_for(list(self._transfers))
        self.check()

    def drain(self) -> None:
        """Wait until the device is idle."""
        self.wait_for(list(self._transfers))
        self.streams.compute.synchronize()
        self.check()

    def status_address(self, suspects: Mapping[int, Operation]) -> int:
        """Where these kernels report a failure."""
        if self._status is None:
            self._status = self.streams.cupy.zeros((), np.int32)
        self._suspects.update(suspects)
        return self._status.data.ptr

    def check(self) -> None:
        """A kernel that fails goes on with a harmless value. Its results must not be seen, so the host asks first."""
        if self._suspects and (status := self._status.item()):
            from ....kernels.jit.cuda import decode_status

            tag, position = decode_status(status)
            raise failure_in(self._suspects[tag], position)
        self._suspects.clear()

    def _abandon(self) -> None:
        self._status, self._suspects = None, {}
        while self._transfers:
            self.streams.finish(self._transfers.popitem()[1])

    def _outlast_the_stream(self) -> None:
        """The next run may be on another stream, and the executor may be dropped before this one has finished."""
        if self._has_state:
            self.streams.compute.synchronize()
        elif self.streams.compute.ptr != self._parameters.stream.ptr:
            self.streams.hold(self._parameters.arrays)


class Copy:
    def __init__(self, source: int, target: int, frees: Iterable[int], *, to_device: bool, is_for_fetch: bool) -> None:
        self._source, self._target, self._frees = source, target, list(frees)
        self._to_device, self._is_for_fetch = to_device, is_for_fetch

    def __call__(self, frame: Frame) -> None:
        stays = self._is_for_fetch and frame.device.keeps_results
        frame.device.move(self._source, self._target, to_device=self._to_device or stays)
        for register in self._frees:
            frame.values[register] = None


class Await:
    """Stands for the edges of the graph that lead from another stream to the next step."""

    def __init__(self, registers: Iterable[int]) -> None:
        self._registers = list(registers)

    def __call__(self, frame: Frame) -> None:
        frame.device.wait_for(self._registers)
