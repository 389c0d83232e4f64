"""The functions of `onnx.backend.base.Backend`, so that ONNX's own tests, and tools written for a backend, can run."""

from __future__ import annotations

import functools
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper
from onnx.backend.base import BackendRep, namedtupledict

from .. import Error, Executor
from ..ir.errors import UnsupportedError
from .in_memory import load_contents

__all__ = ["is_compatible", "prepare", "run_model", "run_node", "supports_device"]

_MOST_SETTINGS = 32  # the elements of an input that may be taken for a constant
_KEPT_EXECUTORS = 16
_MISSING_OPS = "uses ops that piragua lacks"  # a refusal that no value of an input can change


class PreparedModel(BackendRep):
    """ONNX lets a caller feed what a compiler has to know: axes, the steps of a slice, the length of a sequence.

    A model that does is compiled when it runs, once for each value of those inputs. `is_specialized` says so.
    """

    def __init__(self, model: onnx.ModelProto, place: str, **options: Any) -> None:
        self._model, self._place, self._options = model, place, options
        stored = {tensor.name for tensor in model.graph.initializer}
        self._inputs = {each.name: each for each in model.graph.input if each.name not in stored}
        self._executor_for = functools.lru_cache(_KEPT_EXECUTORS)(self._compiled)
        self._executor: Executor | None = None
        try:
            self._executor = self._compiled(model.SerializeToString())
        except UnsupportedError as error:
            if _MISSING_OPS in str(error) or not any(map(_may_be_specialized, self._inputs.values())):
                raise

    @property
    def is_specialized(self) -> bool:
        return self._executor is None

    def run(self, inputs: Any, **kwargs: Any) -> tuple[Any, ...]:
        """`inputs` is a list in the order of the model's inputs, a dict by name, or one array."""
        given = self._by_name(inputs)
        executor, feed = (self._executor, given) if self._executor else self._specialized(given)
        arrays = executor.run({name: _widened(array) for name, array in feed.items()})
        fetched, outputs = dict(zip(executor.program.fetch_names, arrays, strict=True)), self._model.graph.output
        return namedtupledict("Outputs", [each.name for each in outputs])(*(_output(each, fetched) for each in outputs))

    def _by_name(self, inputs: Any) -> dict[str, Any]:
        if not isinstance(inputs, Mapping):
            listed = [inputs] if isinstance(inputs, np.ndarray | np.generic) else list(inputs)
            if len(listed) != len(self._inputs):
                raise Error(f"the model takes {len(self._inputs)} inputs, not {len(listed)}")
            return dict(zip(self._inputs, listed, strict=True))
        if inputs.keys() != self._inputs.keys():
            raise Error(f"the model takes the inputs {list(self._inputs)}, not {list(inputs)}")
        return {name: inputs[name] for name in self._inputs}

    def _compiled(self, content: bytes) -> Executor:
        return Executor(load_contents({"model.onnx": content}), self._place, **self._options)

    def _specialized(self, given: dict[str, Any]) -> tuple[Executor, dict[str, Any]]:
        """As few inputs as will do become constants: first none, then the small ones from the last backwards."""
        small = [name for name, value in given.items() if _is_setting(self._inputs[name], value)]
        for start in range(len(small), 0, -1):
            try:
                return self._with_constants(given, small[start:])
            except UnsupportedError:
                continue
        return self._with_constants(given, small)

    def _with_constants(self, given: dict[str, Any], constants: Sequence[str]) -> tuple[Executor, dict[str, Any]]:
        model, feed, nodes = onnx.ModelProto(), {}, []
        model.CopyFrom(self._model)
        for name, value in given.items():
            if name in constants:
                model.graph.initializer.append(numpy_helper.from_array(np.asarray(value), name))
            elif isinstance(value, list):
                feed |= (parts := {f"{name}[{number}]": element for number, element in enumerate(value)})
                nodes.append(helper.make_node("SequenceConstruct" if parts else "SequenceEmpty", list(parts), [name]))
            elif value is None:
                nodes.append(helper.make_node("Optional", [], [name]))
            else:
                feed[name] = value
        model.graph.ClearField("input")
        model.graph.input.extend(self._declared(name, np.asarray(value)) for name, value in feed.items())
        model.graph.ClearField("node")
        model.graph.node.extend([*nodes, *self._model.graph.node])
        return self._executor_for(model.SerializeToString()), feed

    def _declared(self, name: str, array: np.ndarray) -> onnx.ValueInfoProto:
        if name in self._inputs and self._inputs[name].type.tensor_type.HasField("shape"):
            return self._inputs[name]
        return _described(name, array)


def _described(name: str, array: np.ndarray) -> onnx.ValueInfoProto:
    return helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(array.dtype), array.shape)


def _may_be_specialized(declared: onnx.ValueInfoProto) -> bool:
    """Whether it is no tensor, has no stated rank, or is a number or a vector."""
    return len(declared.type.tensor_type.shape.dim) < 2


def _is_setting(declared: onnx.ValueInfoProto, value: Any) -> bool:
    return declared.type.HasField("tensor_type") and np.ndim(value) < 2 and np.size(value) <= _MOST_SETTINGS


def _widened(given: Any) -> Any:
    """A program holds the numbers of a narrow type in a wider one."""
    name = given.dtype.name if isinstance(given, np.ndarray | np.generic) else ""
    if re.fullmatch(r"u?int[24]", name):
        return given.astype(np.int8)
    return given.astype(np.float32) if re.match(r"float[468]_", name) else given


def _output(declared: onnx.ValueInfoProto, fetched: dict[str, np.ndarray]) -> Any:
    if declared.name not in fetched:
        return list(_elements(declared.name, fetched))
    code = declared.type.tensor_type.elem_type
    is_narrow = code > onnx.TensorProto.BFLOAT16
    return fetched[declared.name].astype(helper.tensor_dtype_to_np_dtype(code)) if is_narrow else fetched[declared.name]


def _elements(name: str, fetched: dict[str, np.ndarray]) -> Iterator[np.ndarray]:
    return (array for each, array in fetched.items() if re.fullmatch(rf"{re.escape(name)}\[\d+\]", each))


def _place_of(device: str) -> str:
    if not re.fullmatch(r"CPU|CUDA(:\d+)?", device):
        raise Error(f'a device is "CPU", "CUDA" or "CUDA:N", not {device!r}')
    return {"CPU": "cpu", "CUDA": "gpu:0"}.get(device) or device.replace("CUDA", "gpu")


def prepare(model: onnx.ModelProto, device: str = "CPU", **options: Any) -> PreparedModel:
    """`options` are those of `Executor`, such as `use_cinn`. The tolerances that ONNX's tests add are ignored."""
    return PreparedModel(model, _place_of(device), **{k: v for k, v in options.items() if k not in ("rtol", "atol")})


def run_model(model: onnx.ModelProto, inputs: Any, device: str = "CPU", **options: Any) -> tuple[Any, ...]:
    return prepare(model, device, **options).run(inputs)


def run_node(
    node: onnx.NodeProto,
    inputs: Sequence[Any],
    device: str = "CPU",
    outputs_info: Any = None,
    opset_version: int | None = None,
    **options: Any,
) -> tuple[Any, ...]:
    """`inputs` has an array for each input that the node names."""
    arrays = dict(zip(filter(None, node.input), map(np.asarray, inputs), strict=False))
    outputs = [helper.make_empty_tensor_value_info(name) for name in node.output if name]
    graph = helper.make_graph([node], "node", [_described(*each) for each in arrays.items()], outputs)
    opsets = [helper.make_opsetid("", opset_version)] if opset_version else None
    return run_model(helper.make_model(graph, opset_imports=opsets), arrays, device, **options)


def is_compatible(model: onnx.ModelProto, device: str = "CPU", **options: Any) -> bool:
    """False if the model is refused as it is prepared. One that is specialized may yet be refused when it runs."""
    try:
        prepare(model, device, **options | {"use_cinn": False})
    except Error:
        return False
    return True


def supports_device(device: str) -> bool:
    try:
        run_node(helper.make_node("Identity", ["x"], ["y"]), [np.zeros(())], device, opset_version=13, use_cinn=False)
    except Error:
        return False
    return True
