"""Importing this makes `engine="piragua"` known to PaddleX, and to PaddleOCR if that is installed."""

# pyright: reportMissingImports=false
from __future__ import annotations

import importlib.util
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from paddlex.inference.models.bindings import default_registry
from paddlex.inference.models.engines import RunnerEngine
from paddlex.inference.models.runners.inference_runner import InferenceRunner
from paddlex.inference.models.utils.model_paths import get_model_paths

from .. import Error, Executor, load
from ..ir.errors import UnsupportedError

_NAME = "piragua"
_OPTIONS = ("cpu_threads", "device_type", "device_id")


class _Runner(InferenceRunner):
    def __init__(self, model_dir: Path, options: Mapping[str, Any]) -> None:
        paths = get_model_paths(model_dir)
        program = load(paths["paddle"][0] if "paddle" in paths else paths["onnx"])
        self._executor = Executor(program, _place_of(options), threads=options.get("cpu_threads"))
        self._names = sorted(program.feed_names)  # the order in which PaddleX passes inputs

    def __call__(self, x: Sequence[np.ndarray] = ()) -> list[np.ndarray]:
        if len(x) != len(self._names):
            raise Error(f"the model takes the inputs {self._names}, but was given {len(x)}")
        return self._executor.run(dict(zip(self._names, x, strict=True)))

    def close(self) -> None:
        self._executor.release_memory()


def _place_of(options: Mapping[str, Any]) -> str:
    places = {"cpu": "cpu", "gpu": f"gpu:{options.get('device_id') or 0}"}
    device = options.get("device_type") or "cpu"
    if device not in places:
        raise UnsupportedError(f"piragua runs on cpu and gpu, not on {device}")
    return places[device]


class _Engine(RunnerEngine):
    """PaddleX registers a subclass as it is defined, under its `entities`."""

    entities = name = _NAME

    def get_supported_model_formats(self) -> tuple[str, ...]:
        return "paddle", "onnx"

    def prepare_config_dict(
        self, raw: dict[str, Any], *, model_name: str | None = None, device: str | None = None
    ) -> dict[str, Any]:
        if unknown := raw.keys() - set(_OPTIONS):
            raise Error(f"piragua's engine_config takes {', '.join(_OPTIONS)}, not {', '.join(sorted(unknown))}")
        self._apply_device(raw, device)
        return raw

    def get_default_runner_builder(self) -> Callable[..., _Runner]:
        return lambda model_dir, engine_config, **others: _Runner(model_dir, engine_config)

    def validate_runner(self, runner: Any) -> None:
        """No model brings a runner of its own."""


def _register() -> None:
    """For each model that Paddle Inference runs with no special runner. The registry has no public list of them."""
    for model, bindings in list(default_registry._registry.items()):
        if (binding := bindings.get("paddle_static")) and binding.runner_binding is None:
            default_registry.register(binding.predictor, {_NAME: [model]})
    if importlib.util.find_spec("paddleocr"):
        from paddleocr._common_args import SUPPORTED_INFERENCE_ENGINE_LIST

        SUPPORTED_INFERENCE_ENGINE_LIST.append(_NAME)


_register()
