import json
import shutil
import sys
from pathlib import Path

import pytest
from paddle_files import EXPECTED, document, op, weights_file


@pytest.fixture(autouse=True)
def paddle(folder, tmp_path_factory, monkeypatch):
    """The module that the converting process finds as Paddle."""
    module = tmp_path_factory.mktemp("site") / "paddle.py"
    shutil.copy(Path(__file__).with_name("stand_in_paddle.py"), module)
    monkeypatch.setenv("PYTHONPATH", str(module.parent))
    Path("旧 model").mkdir()
    Path("旧 model/v4.0.pdmodel").write_text("legacy" + json.dumps(document()))
    Path("旧 model/v4.0.pdiparams").write_bytes(weights_file())
    return module


@pytest.mark.parametrize(
    "model", ["'旧 model'", "'旧 model/v4.0'", f"'旧 model/v4.0.pdmodel' --python '{sys.executable}'"]
)
def test_convert(piragua, refused, model):
    refused("replay '旧 model' --feed in.npz", "piragua convert")
    assert piragua(f"convert {model} new/model").out == "Wrote new/model/v4.0.json and new/model/v4.0.pdiparams.\n"
    (fetch,) = piragua("replay new/model --feed in.npz --no-cinn --json").json["fetches"]
    assert fetch["first"] == EXPECTED.ravel().tolist()


def test_it_warns_of_ops_that_piragua_lacks(piragua):
    Path("旧 model/v4.0.pdmodel").write_text("legacy" + json.dumps(document(more_ops=[op("levitate", [7], 20)])))
    finished = piragua("convert '旧 model' new --json")
    assert finished.json == {"files": ["new/v4.0.json", "new/v4.0.pdiparams"], "runnable": False}
    assert "pd_op.levitate" in finished.err


def test_without_paddle_3(refused, paddle, monkeypatch):
    monkeypatch.setenv("STAND_IN_VERSION", "2.6.2")
    refused("convert '旧 model' new", "(it has Paddle 2.6.2)")
    paddle.write_text("raise ModuleNotFoundError('no such module')")
    refused("convert '旧 model' new", "name its Python with --python")
    refused("convert '旧 model' new --python nowhere/python", "there is no such program")


def test_bad_input(refused):
    refused("convert model new", "needs no converting")
    refused("convert nowhere new", "nowhere: there is no .pdmodel here")
    refused("convert '旧 model' '旧 model'", "v4.0.pdiparams exists already")
    Path("旧 model/v4.0.pdiparams").write_text("version https://git-lfs.github.com/spec/v1\n")
    refused("convert '旧 model' new", "v4.0.pdiparams: this is a Git LFS pointer")
    Path("旧 model/v4.0.pdiparams").unlink()
    refused("convert '旧 model' new", "v4.0.pdiparams is not beside it")
    Path("旧 model/v4.0.pdmodel").write_text("damaged")
    refused("convert '旧 model' new", "Failed to parse program_desc")
    Path("旧 model/other.pdmodel").touch()
    refused("convert '旧 model' new", "several models here: other.pdmodel, v4.0.pdmodel")
