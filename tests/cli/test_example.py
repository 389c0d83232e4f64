import subprocess
import sys
from pathlib import Path

import numpy as np
from PIL import Image
from support import build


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
    command = [sys.executable, "-X", "utf8", script, "model.pir", "characters.txt", "line.png"]
    assert subprocess.run(command, capture_output=True, encoding="utf-8", cwd=tmp_path).stdout == "aa 图c\n"
