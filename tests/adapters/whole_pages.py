"""Real RapidOCR and PaddleOCR read the same text on piragua as on ONNX Runtime. `make test-adapters` runs this."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import piragua as pg
import pytest
import rapidocr
from PIL import Image, ImageDraw, ImageFont

os.environ["PADDLE_PDX_DISABLE_MODEL_SOURCE_CHECK"] = "True"  # or PaddleX probes the network

EXAMPLES = Path(__file__).parents[2] / "examples"
MODELS = Path(rapidocr.__file__).parent / "models"
LINES = [f"Line {number} of the page holds {number * 37} apples and pears" for number in range(1, 13)]


def page(width, height):
    image = Image.new("RGB", (width, height), "white")
    for number, line in enumerate(LINES):
        ImageDraw.Draw(image).text((40, 30 + 56 * number), line, "black", ImageFont.load_default(26))
    return np.asarray(image)


def test_rapidocr_reads_a_page():
    from piragua.adapters.rapidocr import RapidOCR

    ours, theirs, image = RapidOCR(), rapidocr.RapidOCR(), page(800, 736)
    assert (texts := ours(image).txts) == theirs(image).txts
    assert len(set(texts) & set(LINES)) >= 9  # its classifier takes a few lines for upside down
    assert [type(each.text_rec.session).__module__.split(".")[0] for each in (ours, theirs)] == ["piragua", "rapidocr"]


def test_the_example_reads_the_scanned_page_and_draws_its_boxes(tmp_path):
    command = [sys.executable, "-X", "utf8", EXAMPLES / "read_page.py", EXAMPLES / "page.jpg"]
    lines = subprocess.check_output(command, cwd=tmp_path, encoding="utf-8").splitlines()
    expected = rapidocr.RapidOCR()(EXAMPLES / "page.jpg", use_cls=False)
    assert lines == list(expected.txts)
    assert "why, and I couldn't make it out no way." in lines
    with Image.open(tmp_path / "boxes.png") as picture:
        is_red = (np.asarray(picture) == (255, 0, 0)).all(-1)
    assert all(is_red[max(y - 2, 0) : y + 3, x - 2 : x + 3].any() for x, y in expected.boxes.reshape(-1, 2).astype(int))


def model_folder(folder, kind, steps, decoding):
    """One of RapidOCR's models, laid out as PaddleX publishes its own."""
    folder.mkdir()
    shutil.copy(MODELS / f"PP-OCRv6_{kind}_small.onnx", folder / "inference.onnx")
    decoded = {"DecodeImage": {"channel_first": False, "img_mode": "BGR"}}
    config = {"PreProcess": {"transform_ops": [decoded, *steps]}, "PostProcess": decoding}
    text = json.dumps({"Global": {"model_name": f"PP-OCRv6_small_{kind}"}} | config, ensure_ascii=False)
    (folder / "inference.yml").write_text(text, "utf-8")
    return str(folder)


@pytest.fixture
def ocr_options(tmp_path):
    characters = pg.load(MODELS / "PP-OCRv6_rec_small.onnx").metadata["character"].splitlines()
    scaled = {"NormalizeImage": {"mean": [0.5] * 3, "std": [0.5] * 3, "order": "hwc", "scale": "1./255."}}
    detecting = [{"DetResizeForTest": None}, scaled, {"ToCHWImage": None}]
    reading = [{"RecResizeImg": {"image_shape": [3, 48, 320]}}]
    return {
        "text_detection_model_name": "PP-OCRv6_small_det",
        "text_detection_model_dir": model_folder(tmp_path / "det", "det", detecting, {"name": "DBPostProcess"}),
        "text_recognition_model_name": "PP-OCRv6_small_rec",
        "text_recognition_model_dir": model_folder(
            tmp_path / "rec", "rec", reading, {"name": "CTCLabelDecode", "character_dict": characters}
        ),
        **dict.fromkeys(["use_doc_orientation_classify", "use_doc_unwarping", "use_textline_orientation"], False),
    }


def test_paddleocr_reads_a_page(ocr_options):
    import piragua.adapters.paddlex  # noqa: F401
    from paddleocr import PaddleOCR

    ours, theirs = (PaddleOCR(engine=engine, **ocr_options) for engine in ("piragua", "onnxruntime"))
    image = page(800, 736)
    assert ours.predict(image)[0]["rec_texts"] == theirs.predict(image)[0]["rec_texts"] == LINES
