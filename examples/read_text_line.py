"""Read one line of text with a PaddleOCR recognition model. Needs Pillow.

python examples/read_text_line.py MODEL CHARACTERS IMAGE
"""

import argparse
import itertools
from pathlib import Path

import numpy as np
import piragua as pg
from PIL import Image

HEIGHT = 48  # of the lines that PP-OCRv3 to v5 were trained on


def as_batch(image: Image.Image) -> np.ndarray:
    """One image, channels first in blue-green-red order, scaled to [-1, 1]."""
    on_white = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA")).convert("RGB")
    width = max(round(image.width * HEIGHT / image.height), HEIGHT)
    pixels = np.asarray(on_white.resize((width, HEIGHT), Image.Resampling.BILINEAR), np.float32)
    return (pixels[None, :, :, ::-1] / 127.5 - 1).transpose(0, 3, 1, 2)


def decode(scores: np.ndarray, characters: list[str]) -> str:
    """Greedy CTC: class 0 is the blank, then come the characters, then a space."""
    alphabet = ["", *characters, " "]
    if scores.shape[-1] not in (len(alphabet), len(alphabet) - 1):
        raise SystemExit(f"the model has {scores.shape[-1]} classes, which does not fit {len(characters)} characters")
    return "".join(alphabet[best] for best, _ in itertools.groupby(scores.argmax(-1))).strip()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("model", type=Path, help="the model's .json, or its folder")
    parser.add_argument("characters", type=Path, help="its character list, one to a line")
    parser.add_argument("image", type=Path)
    arguments = parser.parse_args()

    characters = arguments.characters.read_text(encoding="utf-8-sig").rstrip("\n").split("\n")
    program = pg.load(arguments.model)
    with Image.open(arguments.image) as image:
        scores = pg.Executor(program).run({program.feed_names[0]: as_batch(image)})[0]
    print(decode(scores[0], characters))


if __name__ == "__main__":
    main()
