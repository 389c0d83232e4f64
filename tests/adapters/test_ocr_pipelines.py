"""The PaddleX and RapidOCR adapters, on stand-ins for those packages. `whole_pages.py` has the real ones."""

import enum
import importlib.machinery
import importlib.util
import sys
import types
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import onnx
import piragua as pg
import pytest
from paddle_files import EXPECTED, X, write_model

DIFFERENCE = onnx.parser.parse_model("""
<ir_version: 10, opset_import: ["": 21]>
difference (float[n] z, float[n] a) => (float[n] out) { out = Sub(z, a) }
""")
NEGATION = onnx.parser.parse_model("""
<ir_version: 10, opset_import: ["": 21]>
negation (float[n] image) => (float[n] out, float[n] other) { out = Neg(image) other = Abs(image) }
""")
onnx.helper.set_model_props(NEGATION, {"character": "a\n图\n "})


@pytest.fixture
def import_beside(monkeypatch):
    """Imports an adapter afresh, where the given dotted names exist. `executors` gets the options of each it makes."""

    def import_adapter(adapter, stand_ins):
        modules = {}
        for path, value in stand_ins.items():
            *parts, name = path.split(".")
            for count in range(1, len(parts) + 1):
                module = modules.setdefault(dotted := ".".join(parts[:count]), types.ModuleType(dotted))
                module.__spec__ = importlib.machinery.ModuleSpec(dotted, None)
                monkeypatch.setitem(sys.modules, dotted, module)
            setattr(module, name, value)
        spec = importlib.util.find_spec(f"piragua.adapters.{adapter}")
        spec.loader.exec_module(module := importlib.util.module_from_spec(spec))
        module.Executor = executor_on_cpu
        return module

    def executor_on_cpu(program, place, threads):
        import_adapter.executors.append((place, threads))
        return pg.Executor(program, use_cinn=False)

    import_adapter.executors = []
    return import_adapter


@pytest.fixture
def paddlex(import_beside):
    found = SimpleNamespace(engines={}, registered=[], of_paddleocr=["paddle"], executors=import_beside.executors)

    class RunnerEngine:
        def __init_subclass__(cls):
            found.engines[cls.entities] = cls()

        def _apply_device(self, raw, device):
            if device:
                kind, _, number = device.partition(":")
                raw.update(device_type=kind, device_id=int(number) if number else None)

    def model_paths(folder):
        paths = {"paddle": (folder / "inference.json", folder / "inference.pdiparams")}
        return (paths if paths["paddle"][0].exists() else {}) | {"onnx": folder / "inference.onnx"}

    bindings = {
        "plain": {"paddle_static": SimpleNamespace(predictor="its predictor", runner_binding=None)},
        "special": {"paddle_static": SimpleNamespace(predictor="another", runner_binding="its own runner")},
        "dynamic": {"paddle_dynamic": SimpleNamespace(predictor="a third", runner_binding=None)},
    }
    registry = SimpleNamespace(_registry=bindings, register=lambda *given: found.registered.append(given))
    stand_ins = {
        "paddlex.inference.models.bindings.default_registry": registry,
        "paddlex.inference.models.engines.RunnerEngine": RunnerEngine,
        "paddlex.inference.models.runners.inference_runner.InferenceRunner": object,
        "paddlex.inference.models.utils.model_paths.get_model_paths": model_paths,
        "paddleocr._common_args.SUPPORTED_INFERENCE_ENGINE_LIST": found.of_paddleocr,
    }
    import_beside("paddlex", stand_ins)
    return found


def runner_of(paddlex, folder, device=None, **options):
    onnx.save(DIFFERENCE, folder / "inference.onnx")
    engine = paddlex.engines["piragua"]
    config = engine.prepare_config_dict(options, model_name="plain", device=device)
    return engine.get_default_runner_builder()(model_name="plain", model_dir=folder, engine_config=config)


def test_paddlex_gets_the_engine_for_models_with_no_special_runner(paddlex):
    assert paddlex.registered == [("its predictor", {"piragua": ["plain"]})]
    assert paddlex.of_paddleocr == ["paddle", "piragua"]


def test_paddlex_passes_inputs_in_the_order_of_their_sorted_names(paddlex, tmp_path):
    runner = runner_of(paddlex, tmp_path)
    assert runner(x=[np.float32([1]), np.float32([10])])[0].tolist() == [9]
    with pytest.raises(pg.Error, match=r"\['a', 'z'\], but was given 1"):
        runner([np.float32([1])])


def test_paddlex_runs_paddles_files_before_an_onnx_file(paddlex, tmp_path):
    write_model(tmp_path)
    np.testing.assert_array_equal(runner_of(paddlex, tmp_path)([X]), [EXPECTED])


def test_paddlexs_device_and_threads(paddlex, tmp_path):
    for device, options in [(None, {}), ("cpu", {"cpu_threads": 3}), ("gpu", {}), ("gpu:2", {})]:
        runner_of(paddlex, tmp_path, device, **options).close()
    assert paddlex.executors == [("cpu", None), ("cpu", 3), ("gpu:0", None), ("gpu:2", None)]
    with pytest.raises(pg.Error, match="not on npu"):
        runner_of(paddlex, tmp_path, "npu:0")
    with pytest.raises(pg.Error, match="not run_mode"):
        runner_of(paddlex, tmp_path, run_mode="trt_fp16")


EngineType = enum.Enum("EngineType", "ONNXRUNTIME TORCH")
STAGES = ("det", "cls", "rec")


class Config(dict):
    __getattr__ = dict.__getitem__


@pytest.fixture
def rapidocr(import_beside, tmp_path):
    def get_engine(engine_type):
        return lambda config: f"its own {engine_type.name}"

    def loader(stage):
        return lambda self: stages[stage].get_engine(self.config.engine_type)(self.config)

    class Original:
        _load_det_model, _load_cls_model, _load_rec_model = map(loader, STAGES)

        def __init__(self, engine_type=EngineType.ONNXRUNTIME, model_path=tmp_path / "model.onnx", **options):
            keys = {"ocr_version": "v6", "task_type": "rec", "lang_type": "en", "model_type": "small"}
            self.config = Config(keys, engine_type=engine_type, model_path=model_path, model_root_dir=tmp_path)
            self.config["engine_cfg"] = Config({"intra_op_num_threads": -1, "use_cuda": False} | options)

        def sessions(self):
            return [getattr(self, f"_load_{stage}_model")() for stage in STAGES]

    class InferSession:
        def get_model_url(self, file):
            return {"model_dir": f"models/{file.lang_type}_{file.task_type}.onnx", "SHA256": "its digest"}

    def download(request):
        downloads.append(request)
        onnx.save(NEGATION, request[1])

    stages, downloads = {stage: SimpleNamespace(get_engine=get_engine) for stage in STAGES}, []
    onnx.save(NEGATION, tmp_path / "model.onnx")
    stand_ins = {
        **{f"rapidocr.ch_ppocr_{stage}.main": module for stage, module in stages.items()},
        "rapidocr.inference_engine.base.FileInfo": SimpleNamespace,
        "rapidocr.inference_engine.base.InferSession": InferSession,
        "rapidocr.inference_engine.base.get_engine": get_engine,
        "rapidocr.main.RapidOCR": Original,
        "rapidocr.utils.download_file.DownloadFile": SimpleNamespace(run=download),
        "rapidocr.utils.download_file.DownloadFileInput": lambda url, path, logger, sha256: (url, path, sha256),
        "rapidocr.utils.log.logger": None,
        "rapidocr.utils.typings.EngineType": EngineType,
    }
    ours = import_beside("rapidocr", stand_ins).RapidOCR
    return SimpleNamespace(ours=ours, theirs=Original, downloads=downloads, executors=import_beside.executors)


def test_rapidocrs_three_models_run_here_and_give_their_characters(rapidocr):
    sessions = rapidocr.ours().sessions()
    assert [session(np.float32([1, -2])).tolist() for session in sessions] == [[-1, 2]] * 3
    assert (sessions[2].have_key(), sessions[2].have_key("other")) == (True, False)
    assert sessions[2].get_character_list() == ["a", "图", " "]
    assert rapidocr.downloads == []


def test_rapidocrs_own_class_and_other_engines_are_left_alone(rapidocr):
    with pytest.raises(pg.Error, match="absent"):
        rapidocr.ours(model_path=Path("absent.onnx")).sessions()
    assert rapidocr.theirs().sessions() == ["its own ONNXRUNTIME"] * 3
    assert rapidocr.ours(EngineType.TORCH).sessions() == ["its own TORCH"] * 3


def test_rapidocr_fetches_a_standard_model_itself(rapidocr, tmp_path):
    assert rapidocr.ours(model_path=None)._load_rec_model().have_key()
    assert rapidocr.downloads == [("models/en_rec.onnx", tmp_path / "en_rec.onnx", "its digest")]


def test_rapidocrs_device_and_threads(rapidocr):
    for options in [{}, {"intra_op_num_threads": 3}, {"use_cuda": True, "cuda_ep_cfg": Config(device_id=2)}]:
        rapidocr.ours(**options)._load_det_model()
    assert rapidocr.executors == [("cpu", None), ("cpu", 3), ("gpu:2", None)]
