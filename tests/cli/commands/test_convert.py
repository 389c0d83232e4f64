from pathlib import Path

import pytest
from legacy_files import op, write_legacy
from paddle_files import EXPECTED


@pytest.fixture(autouse=True)
def legacy(folder):
    write_legacy(Path("旧 model"), "v4.0.pdmodel", "v4.0.pdiparams")
    write_legacy(Path("older"), "__model__", None)


@pytest.mark.parametrize(
    ("model", "out", "written"),
    [
        ("'旧 model'", "new/model", "new/model/v4.0.piragua"),
        ("'旧 model/v4.0'", "net.piragua", "net.piragua"),
        ("older", "older", "older/model.piragua"),
        ("model/inference.json", "new", "new/inference.piragua"),
    ],
)
def test_convert(piragua, model, out, written):
    assert piragua(f"convert {model} {out}").out == f"Wrote {written}.\n"
    (fetch,) = piragua(f"replay {written} --feed in.npz --no-cinn --json").json["fetches"]
    assert fetch["first"] == EXPECTED.ravel().tolist()


def test_no_file_is_overwritten(piragua, refused):
    assert piragua("convert older new --json").json == {"files": ["new/model.piragua"]}
    refused("convert older new", "new/model.piragua exists already")


def test_bad_input(refused):
    refused("convert nowhere new", "nowhere")
    refused("convert older new.json", "must end in .piragua")
    refused("convert older in.npz/new", "in.npz/new cannot be made a folder")
    Path("旧 model/v4.0.pdiparams").write_text("version https://git-lfs.github.com/spec/v1\n")
    refused("convert '旧 model' new", "v4.0.pdiparams is a Git LFS pointer")
    Path("旧 model/other.pdmodel").touch()
    refused("convert '旧 model' new", "name one: other.pdmodel, v4.0.pdmodel")


def test_inspect_describes_a_legacy_model_that_cannot_be_converted(piragua, refused):
    write_legacy(Path("strange"), more_ops=[op("levitate", "out", "out")] * 2)
    refused("convert strange new", "levitate (x2)")
    described = piragua("inspect strange --json").json
    assert (described["unsupported_ops"], described["parameters"]) == ({"levitate": 2}, 2)
    assert described["feeds"] == [{"name": "x", "dtype": "float32", "shape": ["?", 1, 4, 4]}]
    assert "levitate" in piragua("inspect strange").out
