"""Paddle Inference's Python interface, in place of `from paddle import inference`."""

from __future__ import annotations

import enum
import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from .. import Error, Executor, Program, load
from ..ir.errors import UnsupportedError
from .in_memory import load_contents

__all__ = [
    "Config",
    "DataType",
    "PlaceType",
    "PrecisionType",
    "Predictor",
    "PredictorPool",
    "Tensor",
    "create_predictor",
    "get_num_bytes_of_data_type",
]

DataType = enum.Enum("DataType", "FLOAT32 INT64 INT32 UINT8 INT8 FLOAT16 BOOL FLOAT64 BFLOAT16", start=0)
PrecisionType = enum.Enum("PrecisionType", "Float32 Int8 Half Bfloat16", start=0)
PlaceType = enum.Enum("PlaceType", "UNK CPU GPU", start=-1)

# Switches that only tune Paddle. Each is accepted, and does nothing.
_TUNING = """
    collect_shape_range_info delete_pass disable_mkldnn_fc_passes disable_onednn_fc_passes enable_cinn
    enable_custom_passes enable_memory_optim enable_new_executor enable_ort_optimization enable_profile
    enable_save_optim_model enable_tensorrt_inspector enable_tensorrt_memory_optim enable_tensorrt_varseqlen
    enable_tuned_tensorrt_dynamic_shape exp_disable_mixed_precision_ops exp_disable_tensorrt_dynamic_shape_ops
    exp_disable_tensorrt_ops exp_disable_tensorrt_subgraph exp_enable_use_cutlass set_mkldnn_cache_capacity
    set_mkldnn_op set_onednn_cache_capacity set_onednn_op set_optim_cache_dir set_optimization_level
    set_tensorrt_optimization_level set_trt_dynamic_shape_info switch_ir_debug switch_specify_input_names
    switch_use_feed_fetch_ops use_optimized_model
"""
# Those that a script may also read back: the reader that each answers to, and what it sets.
_REMEMBERED = {
    "enable_mkldnn": ("mkldnn_enabled", True),
    "enable_onednn": ("mkldnn_enabled", True),
    "disable_mkldnn": ("mkldnn_enabled", False),
    "disable_onednn": ("mkldnn_enabled", False),
    "enable_onnxruntime": ("onnxruntime_enabled", True),
    "disable_onnxruntime": ("onnxruntime_enabled", False),
    "enable_new_ir": ("new_ir_enabled", True),
    "switch_ir_optim": ("ir_optim", True),
    "disable_glog_info": ("glog_info_disabled", True),
}
_LOWER_PRECISION = "piragua computes in the types that the model was saved with"
_REFUSED = {
    **dict.fromkeys(["enable_xpu", "enable_ipu", "enable_custom_device"], "piragua runs on the CPU and on CUDA"),
    **dict.fromkeys(["enable_mkldnn_bfloat16", "enable_onednn_bfloat16", "enable_low_precision_io"], _LOWER_PRECISION),
    **dict.fromkeys(["enable_mkldnn_int8", "enable_onednn_int8", "exp_enable_mixed_precision_ops"], _LOWER_PRECISION),
}


class Config:
    """Takes nothing, a model's folder, its program and weights, or its folder and prefix."""

    Precision = PrecisionType

    def __init__(self, model: str | os.PathLike[str] | Config = "", weights: str | os.PathLike[str] = "") -> None:
        self._contents: tuple[bytes, bytes] | None = None
        self._gpu: int | None = None
        self._threads = 1  # as in Paddle
        self._switches = dict.fromkeys((reader for reader, _ in _REMEMBERED.values()), False)
        self._switches |= {"ir_optim": True, "new_ir_enabled": True, "tensorrt_engine_enabled": False}
        if isinstance(model, Config):
            vars(self).update(vars(model), _switches=model._switches.copy())
        else:
            self.set_model(model, weights)

    def __getattr__(self, name: str) -> Callable[..., Any]:
        if name in _TUNING.split():
            return lambda *arguments, **keywords: None
        if name in _REMEMBERED:
            reader, usual = _REMEMBERED[name]
            return lambda x=usual: self._switches.update({reader: bool(x)})
        if name in _REFUSED:
            return lambda *arguments, **keywords: _refuse(name, _REFUSED[name])
        if (reader := name.replace("onednn", "mkldnn")) in vars(self).get("_switches", ()):
            return lambda: self._switches[reader]
        raise AttributeError(f"piragua's Config has no {name!r}")

    def set_model(self, model: str | os.PathLike[str], weights: str | os.PathLike[str] = "") -> None:
        self._model, self._weights, self._contents = os.fspath(model), os.fspath(weights), None

    def set_prog_file(self, path: str | os.PathLike[str]) -> None:
        self.set_model(path, self._weights)

    def set_params_file(self, path: str | os.PathLike[str]) -> None:
        self.set_model(self._model, path)

    def set_model_buffer(self, program: bytes | str, program_size: int, weights: bytes, weights_size: int) -> None:
        program = program.encode() if isinstance(program, str) else program
        self._contents = bytes(program[:program_size]), bytes(weights[:weights_size])

    def model_dir(self) -> str:
        return self._model if Path(self._model).is_dir() else ""

    def prog_file(self) -> str:
        return "" if self.model_dir() else self._model

    def params_file(self) -> str:
        return self._weights

    def model_from_memory(self) -> bool:
        return self._contents is not None

    def set_cpu_math_library_num_threads(self, threads: int) -> None:
        self._threads = threads

    def cpu_math_library_num_threads(self) -> int:
        return self._threads

    def enable_use_gpu(
        self, memory_pool_init_size_mb: int, device_id: int = 0, precision_mode: Any = PrecisionType.Float32
    ) -> None:
        _require_float32("enable_use_gpu", precision_mode)
        self._gpu = device_id

    def disable_gpu(self) -> None:
        self._gpu = None

    def use_gpu(self) -> bool:
        return self._gpu is not None

    def gpu_device_id(self) -> int:
        return self._gpu or 0

    def enable_tensorrt_engine(
        self,
        workspace_size: int = 0,
        max_batch_size: int = 1,
        min_subgraph_size: int = 3,
        precision_mode: Any = PrecisionType.Float32,
        *tuning: Any,
        **more_tuning: Any,
    ) -> None:
        _require_float32("enable_tensorrt_engine", precision_mode)
        self._switches["tensorrt_engine_enabled"] = True

    def summary(self) -> str:
        model = "from memory" if self._contents else self._model
        return f"piragua: model {model}, place {self._place()}, threads {self._threads}"

    def _place(self) -> str:
        return "cpu" if self._gpu is None else f"gpu:{self._gpu}"

    def _program(self) -> Program:
        model, weights = Path(self._model), Path(self._weights)
        if self._contents:
            return _from_contents(*self._contents)
        if not self._model:
            raise Error("this Config names no model; call set_model or set_model_buffer")
        if self._weights and model.is_dir():
            return load(model / weights)
        if not self._weights or (weights == model.with_suffix(".pdiparams") and model.suffix in (".json", ".pdmodel")):
            return load(model)
        try:
            return _from_contents(model.read_bytes(), weights.read_bytes())
        except OSError as error:
            raise Error(f"{error.filename}: {error.strerror}") from None


def _from_contents(program: bytes, weights: bytes) -> Program:
    """A legacy program starts with the tag of its first field, which is the byte of a line break."""
    is_json = program.removeprefix(b"\xef\xbb\xbf").lstrip(b" \t\r").startswith(b"{")
    return load_contents({"model.json" if is_json else "model.pdmodel": program, "model.pdiparams": weights})


def _refuse(switch: str, reason: str) -> None:
    raise UnsupportedError(f"{switch} cannot be honoured: {reason}")


def _require_float32(switch: str, precision: Any) -> None:
    if precision.name != "Float32":
        _refuse(f"{switch} with {precision.name}", _LOWER_PRECISION)


class Tensor:
    """A handle on an input or an output. It stays valid from run to run."""

    def __init__(self, name: str, dtype: np.dtype, shape: Sequence[Any]) -> None:
        self._name, self._dtype, self._array = name, dtype, None
        self._shape = [size if isinstance(size, int) else -1 for size in shape]

    def reshape(self, shape: Sequence[int]) -> None:
        self._shape = list(map(int, shape))

    def copy_from_cpu(self, data: Any) -> None:
        self.share_external_data(np.array(data, subok=True))

    def share_external_data(self, data: Any) -> None:
        self._array, self._shape = data, list(data.shape)

    def copy_to_cpu(self) -> np.ndarray:
        return np.array(self._held())

    def shape(self) -> list[int]:
        return list(self._shape)

    def type(self) -> DataType:
        return DataType[self._dtype.name.upper()]

    def set_lod(self, levels: Sequence[Sequence[int]]) -> None:
        if levels:
            _refuse("set_lod", "piragua's tensors have no levels of detail")

    def lod(self) -> list[list[int]]:
        return []

    def _held(self) -> Any:
        if self._array is None:
            raise Error(f"{self._name!r} holds nothing: an input needs copy_from_cpu, and an output a run")
        return self._array


class _Result(np.ndarray):
    """Paddle's `run(inputs)` gives tensors, which scripts turn into arrays like this."""

    def numpy(self) -> np.ndarray:
        return np.asarray(self)


class Predictor:
    """One thread's handles. Clones share the compiled program and its weights."""

    def __init__(self, executor: Executor) -> None:
        self._executor, program = executor, executor.program
        self._inputs = {op["name"]: Tensor(op["name"], op.result.dtype, op.result.shape) for op in program.feeds}
        self._outputs = {op["name"]: Tensor(op["name"], op.input.dtype, op.input.shape) for op in program.fetches}

    def get_input_names(self) -> list[str]:
        return list(self._inputs)

    def get_output_names(self) -> list[str]:
        return list(self._outputs)

    def get_input_handle(self, name: str) -> Tensor:
        return _handle(self._inputs, name, "input")

    def get_output_handle(self, name: str) -> Tensor:
        return _handle(self._outputs, name, "output")

    def run(self, inputs: Sequence[Any] | None = None) -> list[np.ndarray] | None:
        """With `inputs`, in the order of their names, it returns the outputs. Without, it uses the handles."""
        if inputs is None:
            results = self._executor.run({name: handle._held() for name, handle in self._inputs.items()})
            for handle, result in zip(self._outputs.values(), results, strict=True):
                handle.share_external_data(result)
            return None
        if len(inputs) != len(self._inputs):
            raise Error(f"the model takes the inputs {list(self._inputs)}, but was given {len(inputs)}")
        return [result.view(_Result) for result in self._executor.run(dict(zip(self._inputs, inputs, strict=True)))]

    def clone(self, stream: Any = None) -> Predictor:
        return Predictor(self._executor)

    def try_shrink_memory(self) -> None:
        self._executor.release_memory()

    clear_intermediate_tensor = try_shrink_memory


def _handle(handles: dict[str, Tensor], name: str, kind: str) -> Tensor:
    if name not in handles:
        raise Error(f"there is no {kind} {name!r}; there are: {', '.join(handles) or 'none'}")
    return handles[name]


def create_predictor(config: Config) -> Predictor:
    threads = max(config.cpu_math_library_num_threads(), 1)
    return Predictor(Executor(config._program(), config._place(), threads=threads))


class PredictorPool:
    def __init__(self, config: Config, size: int = 1) -> None:
        first = create_predictor(config)
        self._predictors = [first, *(first.clone() for _ in range(size - 1))]

    def retrieve(self, index: int) -> Predictor:
        if not 0 <= index < len(self._predictors):
            raise Error(f"the pool has {len(self._predictors)} predictors, and none of index {index}")
        return self._predictors[index]

    retrive = retrieve  # Paddle 2 spells it so


def get_num_bytes_of_data_type(dtype: DataType) -> int:
    return 2 if dtype is DataType.BFLOAT16 else np.dtype(dtype.name.lower()).itemsize
