import subprocess
import sys
from pathlib import Path

import numpy as np
import piragua as pg
import pytest
from paddle_files import EXPECTED, X, write_model
from PIL import Image
from support import build


def python(*arguments, cwd):
    return subprocess.run([sys.executable, *map(str, arguments)], capture_output=True, text=True, cwd=cwd)


@pytest.fixture
def piragua(tmp_path):
    write_model(tmp_path / "model")
    np.savez(tmp_path / "in.npz", x=X)
    return lambda line: python("-m", "piragua", *line.split(), cwd=tmp_path)


@pytest.mark.parametrize("options", ["", "--no-cinn --threads 1 --fetch fetch_name_0"])
def test_replay(piragua, tmp_path, options):
    finished = piragua(f"replay model --feed in.npz --out out.npz {options}")
    assert (finished.returncode, finished.stderr) == (0, "")
    assert "26, 47, 211, 252" in finished.stdout
    with np.load(tmp_path / "out.npz") as results:
        np.testing.assert_array_equal(results["fetch_name_0"], EXPECTED, strict=True)


def test_replay_keeps_odd_names_as_text(piragua, tmp_path):
    b = pg.ir.Builder()
    for name in ("file", "[bold]y[/oops]"):
        b.fetch(b.full([1], 3), name)
    (tmp_path / "p.pir").write_text(str(b.program))
    assert "[bold]y[/oops]" in piragua("replay p.pir --out out.npz --no-cinn").stdout
    with np.load(tmp_path / "out.npz") as results:
        assert list(results) == ["file", "[bold]y[/oops]"]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("model", "feed 'x' is missing"),
        ("nowhere.json", "nowhere.json: No such file"),
        ("model --feed in.npz --fetch y", "no fetch 'y'; there are: fetch_name_0"),
        ("model --feed model/inference.json", "not a whole .npz"),
        ("model --feed pickled.npz", "pickled objects"),
    ],
)
def test_bad_input_gives_a_message_and_no_output(piragua, tmp_path, line, message):
    np.savez(tmp_path / "pickled.npz", x=np.array([{}]))
    finished = piragua(f"replay {line} --out out.npz --no-cinn")
    assert finished.returncode == 2
    assert message in finished.stderr
    assert "Traceback" not in finished.stderr
    assert not list(tmp_path.glob("*out.npz*"))


def test_demo(piragua):
    finished = piragua("demo")
    assert finished.returncode == 0
    for expected in ("pd_op.layer_norm", "cinn_runtime.jit_kernel", "Agreement with eager mode: yes", "Speed-up"):
        assert expected in finished.stdout


def test_the_ocr_example(tmp_path):
    """The stand-in model reads each 48 columns as a class: the nearest of five greys, black being the blank."""

    def nearest_grey(b, x):
        grey = b.mean(b.reshape(x, [1, 3 * 48, -1, 48]), [1, 3])
        return -b.abs(b.unsqueeze(grey, -1) - b.arange(-1, 1.1, 0.5, "float32"))

    (tmp_path / "model.pir").write_text(str(build(nearest_grey, [1, 3, 48, None])))
    (tmp_path / "characters.txt").write_text("a\n图\nc\n", encoding="utf-8-sig", newline="\r\n")
    classes = np.uint8([[1, 1, 0, 1, 4, 2, 3, 4]])
    Image.fromarray(np.kron(classes * 63, np.ones((48, 48), np.uint8))).save(tmp_path / "line.png")
    script = Path(__file__).parents[2] / "examples" / "read_text_line.py"
    assert python("-X", "utf8", script, "model.pir", "characters.txt", "line.png", cwd=tmp_path).stdout == "aa 图c\n"
