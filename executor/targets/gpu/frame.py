"""What a call on a GPU has under way: copies that have not arrived, and kernels that may have failed."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from ....ir.core.operations import Operation
from ....kernels.jit.cuda.runtime.launching import decode_status
from ....kernels.jit.failures import failure_in
from ....scope.device import is_on_device, working_on
from ....scope.streams import Streams, Transfer
from ..frame import Frame, FrameLayout, Step


class GpuFrame(Frame):
    """No device memory outlives a call: CuPy's pool keeps that, for each stream apart."""

    def __init__(self, layout: FrameLayout, place: str, device: Any, weights_stream: Any) -> None:
        """Dropped weights go back to the pool of `weights_stream`, whatever other streams have yet to do with them."""
        super().__init__(layout)
        self._layout, self._device, self._weights_stream = layout, device, weights_stream
        self._uploads = [register for register, own in layout.feeds.items() if own == place]
        with device:
            self.streams = Streams()
        self.keeps_results = False
        self._transfers: dict[int, Transfer] = {}  # by the register that each will fill
        self._status: Any = None
        self._suspects: dict[int, Operation] = {}  # the kernels that may have failed, by tag

    def run(self, steps: Iterable[Step], taken: list[int], return_numpy: bool) -> dict[str, Any]:
        self.keeps_results = not return_numpy
        with working_on(self._device):
            try:
                for register in self._uploads:
                    self.move(register, register, to_device=True)
                return super().run([*steps, GpuFrame._deliver], taken, return_numpy)
            finally:
                self._abandon()
                self._outlast_the_stream()

    def received(self, array: Any) -> Any:
        return array if is_on_device(array) else self.streams.finish(self.streams.upload(array))

    def move(self, source: int, target: int, *, to_device: bool) -> None:
        """Start to fill one register from another. Nothing may read it before `wait_for`."""
        array = self.values[target] = self.values[source]
        if is_on_device(array) != to_device:
            self.values[target] = None
            self._transfers[target] = self.streams.upload(array) if to_device else self.streams.download(array)

    def wait_for(self, registers: Iterable[int]) -> None:
        for register in registers:
            if (transfer := self._transfers.pop(register, None)) is not None:
                self.values[register] = self.streams.finish(transfer)
                if not transfer.is_upload:
                    self.check()

    def _deliver(self) -> None:
        """End the call with the fetches where the caller wants them."""
        self.wait_for(list(self._transfers))
        for register in dict.fromkeys(register for _, register in self.fetches):
            self.move(register, register, to_device=self.keeps_results)
        self.wait_for(list(self._transfers))
        self.check()

    def drain(self) -> None:
        """Wait until the device is idle."""
        self.wait_for(list(self._transfers))
        self.streams.compute.synchronize()
        self.check()

    def status_address(self, suspects: Mapping[int, Operation]) -> int:
        """The address at which these kernels are to report a failure."""
        if self._status is None:
            self._status = self.streams.cupy.zeros((), np.int32)
        self._suspects.update(suspects)
        return self._status.data.ptr

    def check(self) -> None:
        """A kernel that fails goes on with a harmless value. Its results must not be seen, so the host asks first."""
        if self._suspects and (status := self._status.item()):
            tag, position = decode_status(status)
            raise failure_in(self._suspects[tag], position)
        self._suspects.clear()

    def _abandon(self) -> None:
        self._status, self._suspects = None, {}
        while self._transfers:
            self.streams.finish(self._transfers.popitem()[1])

    def _outlast_the_stream(self) -> None:
        """The next run may be on another stream, and the executor may be dropped before this one has finished."""
        if self._layout.has_state:
            self.streams.compute.synchronize()
        elif self.streams.compute.ptr != self._weights_stream.ptr:
            self.streams.hold(self._layout.blank)
