"""Print the text of a page, and draw a box round each line. Needs piragua's `ocr` extra.

python examples/read_page.py examples/page.jpg

The models are PaddleOCR's, which RapidOCR's package holds. The sample is page 29 of Mark Twain's "Adventures of
Huckleberry Finn", from Project Gutenberg's scan, which is in the public domain.
"""

import argparse
import sys
import time
from pathlib import Path

from PIL import Image, ImageDraw
from piragua.adapters.rapidocr import RapidOCR


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("page", type=Path, help="an upright scan or photograph")
    parser.add_argument("--out", type=Path, default=Path("boxes.png"), help="the page with its boxes: %(default)s")
    arguments = parser.parse_args()

    with Image.open(arguments.page) as page:
        page.load()  # so that a bad file is refused before the models compile
    # The page is upright, so it needs no model that turns lines over.
    read, start = RapidOCR(params={"Global.use_cls": False, "Global.log_level": "error"}), time.perf_counter()
    result = read(arguments.page)
    seconds = time.perf_counter() - start
    if not result.txts:
        sys.exit(f"{arguments.page} has no text that the models can read")

    print(*result.txts, sep="\n")
    picture = Image.fromarray(result.img[..., ::-1])  # RapidOCR's colours are blue, green, red
    for box in result.boxes:
        ImageDraw.Draw(picture).polygon(box.ravel().tolist(), outline="red", width=2)
    picture.save(arguments.out)
    print(f"\nRead {len(result.txts)} lines, and drew their boxes in {arguments.out}.", file=sys.stderr)
    print(f"That took {seconds:.1f} s, with loading the models. Only the first run compiles them.", file=sys.stderr)


if __name__ == "__main__":
    try:
        main()
    except OSError as error:
        sys.exit(str(error))
