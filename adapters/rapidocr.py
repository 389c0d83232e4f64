"""RapidOCR's own class and options, with its ONNX models on piragua."""

# pyright: reportMissingImports=false
from __future__ import annotations

import contextvars
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from rapidocr.ch_ppocr_cls import main as classifier
from rapidocr.ch_ppocr_det import main as detector
from rapidocr.ch_ppocr_rec import main as recognizer
from rapidocr.inference_engine.base import FileInfo, InferSession, get_engine
from rapidocr.main import RapidOCR as Original
from rapidocr.utils.download_file import DownloadFile, DownloadFileInput
from rapidocr.utils.log import logger
from rapidocr.utils.typings import EngineType

from .. import Executor, load

__all__ = ["RapidOCR"]

_is_ours = contextvars.ContextVar("is_ours", default=False)  # whether the class below is loading a model


class _Session(InferSession):
    """Stands where ONNX Runtime's session would, and follows its options for threads and CUDA."""

    def __init__(self, config: Any) -> None:
        options, self._program = config.engine_cfg, load(config.get("model_path") or self._standard_model(config))
        place = f"gpu:{options.cuda_ep_cfg.device_id}" if options.get("use_cuda") else "cpu"
        self._executor = Executor(self._program, place, threads=max(options.get("intra_op_num_threads", 0), 0) or None)
        self._input_name = self._program.feed_names[0]

    def _standard_model(self, config: Any) -> Path:
        """RapidOCR fetches one that its wheel does not hold."""
        keys = ("engine_type", "ocr_version", "task_type", "lang_type", "model_type")
        source = self.get_model_url(FileInfo(**{key: config[key] for key in keys}))
        path = Path(config.model_root_dir, Path(source["model_dir"]).name)
        DownloadFile.run(DownloadFileInput(source["model_dir"], path, logger, sha256=source["SHA256"]))
        return path

    def __call__(self, input_content: np.ndarray) -> np.ndarray:
        return self._executor.run({self._input_name: input_content})[0]

    def have_key(self, key: str = "character") -> bool:
        return key in self._program.metadata

    def get_character_list(self, key: str = "character") -> list[str]:
        return self._program.metadata[key].splitlines()


def _engine_of(engine_type: Any) -> Any:
    return _Session if _is_ours.get() and engine_type is EngineType.ONNXRUNTIME else get_engine(engine_type)


def _on_piragua(load_model: Callable[[Any], Any]) -> Callable[[Any], Any]:
    def loading(self: Any) -> Any:
        token = _is_ours.set(True)
        try:
            return load_model(self)
        finally:
            _is_ours.reset(token)

    return loading


# RapidOCR has no registry of engines. Its own class still gets its own from this function.
detector.get_engine = classifier.get_engine = recognizer.get_engine = _engine_of


class RapidOCR(Original):
    """A model whose `engine_type` is ONNX Runtime, as it is by default, runs on piragua."""

    _load_det_model = _on_piragua(Original._load_det_model)
    _load_cls_model = _on_piragua(Original._load_cls_model)
    _load_rec_model = _on_piragua(Original._load_rec_model)
