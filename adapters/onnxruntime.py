"""ONNX Runtime's Python interface, in place of `import onnxruntime`."""

from __future__ import annotations

import enum
import functools
import os
import warnings
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from .. import Error, Executor, ir, load
from ..ir.errors import UnsupportedError
from .in_memory import load_contents

__all__ = [
    "ExecutionMode",
    "GraphOptimizationLevel",
    "InferenceSession",
    "OrtValue",
    "RunOptions",
    "SessionOptions",
    "get_available_providers",
    "get_device",
    "set_default_logger_severity",
]

ExecutionMode = enum.Enum("ExecutionMode", "ORT_SEQUENTIAL ORT_PARALLEL", start=0)
GraphOptimizationLevel = enum.Enum(
    "GraphOptimizationLevel",
    {
        "ORT_DISABLE_ALL": 0,
        "ORT_ENABLE_BASIC": 1,
        "ORT_ENABLE_EXTENDED": 2,
        "ORT_ENABLE_LAYOUT": 3,
        "ORT_ENABLE_ALL": 99,
    },
)
_CPU, _CUDA = "CPUExecutionProvider", "CUDAExecutionProvider"
Provider = str | tuple[str, Mapping[str, Any]]


class SessionOptions:
    """Only `intra_op_num_threads` has an effect. The rest tune ONNX Runtime, and are kept for scripts to read back."""

    def __init__(self) -> None:
        self.intra_op_num_threads = self.inter_op_num_threads = self.log_verbosity_level = 0
        self.log_severity_level, self.execution_mode = -1, ExecutionMode.ORT_SEQUENTIAL
        self.graph_optimization_level = GraphOptimizationLevel.ORT_ENABLE_ALL
        self.enable_cpu_mem_arena = self.enable_mem_pattern = self.enable_mem_reuse = True
        self.enable_profiling = self.use_deterministic_compute = False
        self.optimized_model_filepath = self.logid = ""
        self._entries: dict[str, str] = {}

    def add_session_config_entry(self, key: str, value: str) -> None:
        self._entries[key] = value

    def get_session_config_entry(self, key: str) -> str:
        return self._entries[key]

    def add_free_dimension_override_by_name(self, name: str, size: int) -> None:
        """One compiled program serves every size."""

    add_free_dimension_override_by_denotation = add_free_dimension_override_by_name

    def add_initializer(self, *arguments: Any) -> None:
        raise UnsupportedError("piragua takes weights and ops from the model alone; save them in it")

    add_external_initializers = register_custom_ops_library = add_initializer


class RunOptions:
    def add_run_config_entry(self, key: str, value: str) -> None:
        """None of them changes a result."""


class OrtValue:
    """An array on the host. The executor makes any copy that a GPU needs."""

    def __init__(self, array: np.ndarray) -> None:
        self._array = array

    @staticmethod
    def ortvalue_from_numpy(array: np.ndarray, device_type: str = "cpu", device_id: int = 0) -> OrtValue:
        return OrtValue(array)

    def numpy(self) -> np.ndarray:
        return self._array

    def shape(self) -> list[int]:
        return list(self._array.shape)

    def data_type(self) -> str:
        name = self._array.dtype.name
        return f"tensor({ {'float32': 'float', 'float64': 'double'}.get(name, name) })"

    def device_name(self) -> str:
        return "cpu"

    def is_tensor(self) -> bool:
        return True


class IOBinding:
    def __init__(self) -> None:
        self.inputs: dict[str, Any] = {}
        self.outputs: dict[str, Any] = {}

    def bind_cpu_input(self, name: str, value: np.ndarray | OrtValue) -> None:
        self.inputs[name] = value

    bind_ortvalue_input = bind_cpu_input

    def bind_output(self, name: str, device_type: str = "cpu", device_id: int = 0) -> None:
        self.outputs[name] = None

    def copy_outputs_to_cpu(self) -> list[np.ndarray]:
        return list(self.outputs.values())

    def get_outputs(self) -> list[OrtValue]:
        return list(map(OrtValue, self.outputs.values()))


class NodeArg:
    """An input or an output, with the type and the shape that the model declares."""

    def __init__(self, name: str, header: Callable[[], Any]) -> None:
        self.name, self._header = name, header

    @property
    def type(self) -> str:
        return _type_text(self._declared())

    @property
    def shape(self) -> list[int | str | None]:
        sizes = self._declared().tensor_type.shape.dim
        return [
            size.dim_value if size.HasField("dim_value") and size.dim_value >= 0 else size.dim_param or None
            for size in sizes
        ]

    def _declared(self) -> Any:
        graph = self._header().graph
        return next(each.type for each in (*graph.input, *graph.output) if each.name == self.name)

    def __repr__(self) -> str:
        return f"NodeArg(name={self.name!r}, type={self.type!r}, shape={self.shape})"


def _type_text(declared: Any) -> str:
    from onnx import TensorProto

    if declared.HasField("sequence_type"):
        return f"seq({_type_text(declared.sequence_type.elem_type)})"
    return f"tensor({TensorProto.DataType.Name(declared.tensor_type.elem_type).lower()})"


class ModelMetadata:
    _FIELDS: Mapping[str, Callable[[Any], Any]] = {
        "producer_name": lambda model: model.producer_name,
        "domain": lambda model: model.domain,
        "description": lambda model: model.doc_string,
        "version": lambda model: model.model_version,
        "graph_name": lambda model: model.graph.name,
        "graph_description": lambda model: model.graph.doc_string,
    }

    def __init__(self, entries: Mapping[str, str], header: Callable[[], Any]) -> None:
        self.custom_metadata_map, self._header = dict(entries), header

    def __getattr__(self, name: str) -> Any:
        if name not in self._FIELDS:
            raise AttributeError(name)
        return self._FIELDS[name](self._header())


def _header_of(source: Path | bytes) -> Any:
    """The model without its nodes and weights. Importing `onnx` takes most of a second, so only a question does."""
    import onnx

    model, header = (
        onnx.load_from_string(source.read_bytes() if isinstance(source, Path) else source),
        onnx.ModelProto(),
    )
    for field in ("node", "initializer", "sparse_initializer"):
        model.graph.ClearField(field)
    header.CopyFrom(model)  # a cleared message still holds its memory
    return header


class InferenceSession:
    def __init__(
        self,
        path_or_bytes: str | os.PathLike[str] | bytes,
        sess_options: SessionOptions | None = None,
        providers: Sequence[Provider] | None = None,
        provider_options: Sequence[Mapping[str, Any]] | None = None,
        **tuning: Any,
    ) -> None:
        source = path_or_bytes if isinstance(path_or_bytes, bytes) else Path(path_or_bytes).absolute()
        self._header = functools.cache(functools.partial(_header_of, source))
        if isinstance(source, Path) and (source.suffix.lower() == ".onnx" or not source.is_file()):
            self._program = load(source)
        else:
            self._program = load_contents({"model.onnx": source.read_bytes() if isinstance(source, Path) else source})
        self._options = sess_options or SessionOptions()
        self._output_names = self._fetch_names = self._program.fetch_names
        if any(name.endswith("]") for name in self._output_names):  # may be the tensors of a sequence
            self._output_names = [each.name for each in self._header().graph.output]
        self.set_providers(providers, provider_options)

    def set_providers(
        self, providers: Sequence[Provider] | None = None, provider_options: Sequence[Mapping[str, Any]] | None = None
    ) -> None:
        place, self._providers = _place_for(providers or [_CPU], provider_options or [])
        self._executor = Executor(self._program, place, threads=max(self._options.intra_op_num_threads, 0) or None)

    def get_providers(self) -> list[str]:
        return list(self._providers)

    def get_session_options(self) -> SessionOptions:
        return self._options

    def get_inputs(self) -> list[NodeArg]:
        return [NodeArg(name, self._header) for name in self._program.feed_names]

    def get_outputs(self) -> list[NodeArg]:
        return [NodeArg(name, self._header) for name in self._output_names]

    def get_overridable_initializers(self) -> list[NodeArg]:
        return []

    def get_modelmeta(self) -> ModelMetadata:
        return ModelMetadata(self._program.metadata, self._header)

    def run(
        self, output_names: Sequence[str] | None, input_feed: Mapping[str, Any], run_options: RunOptions | None = None
    ) -> list[Any]:
        if unknown := [name for name in output_names or () if name not in self._output_names]:
            raise Error(f"there is no output {unknown[0]!r}; there are: {', '.join(self._output_names)}")
        feed = {name: value.numpy() if isinstance(value, OrtValue) else value for name, value in input_feed.items()}
        fetched = dict(zip(self._fetch_names, self._executor.run(feed), strict=True))
        return [
            fetched[name] if name in fetched else [x for key, x in fetched.items() if key.startswith(f"{name}[")]
            for name in output_names or self._output_names
        ]

    def run_with_ort_values(
        self, output_names: Sequence[str] | None, input_dict_ort_values: Mapping[str, Any], run_options: Any = None
    ) -> list[OrtValue]:
        return list(map(OrtValue, self.run(output_names, input_dict_ort_values)))

    def io_binding(self) -> IOBinding:
        return IOBinding()

    def run_with_iobinding(self, iobinding: IOBinding, run_options: RunOptions | None = None) -> None:
        names = list(iobinding.outputs) or self._output_names
        iobinding.outputs = dict(zip(names, self.run(names, iobinding.inputs), strict=True))


def _place_for(providers: Sequence[Provider], options: Sequence[Mapping[str, Any]]) -> tuple[str, list[str]]:
    """That of the first provider which can run here, and those in use. As in ONNX Runtime, the CPU comes last."""
    for number, provider in enumerate(providers):
        name, own = (provider, options[number] if options else {}) if isinstance(provider, str) else provider
        if name == _CPU:
            break
        if name in get_available_providers():
            return f"gpu:{own.get('device_id', 0)}", [name, _CPU]
        warnings.warn(f"{name} is not available; there are: {', '.join(get_available_providers())}", stacklevel=4)
    return "cpu", [_CPU]


def get_available_providers() -> list[str]:
    try:
        Executor(ir.Builder().program, "gpu:0", use_cinn=False)
    except Error:
        return [_CPU]
    return [_CUDA, _CPU]


def get_device() -> str:
    return "GPU" if _CUDA in get_available_providers() else "CPU"


def set_default_logger_severity(severity: int) -> None:
    """piragua writes no log."""
