"""Saved Paddle programs with Paddle's own answers.

A case is a folder with `model.json` or `model.pdmodel`, any weights, and data files whose keys are `in:NAME` and
`out:INDEX`. Its `case.json`, if it has one, sets the tolerance. The folders are packed in archives, here and
beside the tests of the legacy format.
"""

import io
import json
import tarfile
import tempfile
import warnings
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import piragua as pg

TOLERANCE = {"rtol": 1e-4, "atol": 1e-5}


@dataclass(frozen=True)
class Case:
    name: str
    files: dict[str, bytes]

    def __str__(self):
        return self.name

    @property
    def program_name(self):
        return "model.json" if "model.json" in self.files else "model.pdmodel"

    def load(self, folder):
        for name, content in self.files.items():
            if name.startswith("model."):
                (folder / name).write_bytes(content)
        return pg.load(folder / self.program_name)

    def runs(self):
        """The feed and the expected outputs of each data file."""
        for name in sorted(name for name in self.files if name.startswith("data_")):
            with np.load(io.BytesIO(self.files[name])) as data:
                feed = {key.removeprefix("in:"): data[key] for key in data if key.startswith("in:")}
                yield feed, [data[f"out:{index}"] for index in range(len(data) - len(feed))]

    def compare(self, outputs, expected):
        tolerance = TOLERANCE | json.loads(self.files.get("case.json", "{}"))
        for index, (output, answer) in enumerate(zip(outputs, expected, strict=True)):
            if answer.dtype.kind in "fc":
                np.testing.assert_allclose(output, answer, **tolerance, err_msg=f"output {index}", strict=True)
            else:
                np.testing.assert_array_equal(output, answer, f"output {index}", strict=True)

    def check(self, use_cinn):
        with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings(action="error"):
            executor = pg.Executor(self.load(Path(folder)), use_cinn=use_cinn)
            # Every run comes before any comparison, so that a reused output buffer shows.
            runs = [(feed, executor.run(feed)) for feed, _ in self.runs()]
        for (feed, outputs), (original, expected) in zip(runs, self.runs(), strict=True):
            self.compare(outputs, expected)
            for name, array in feed.items():
                np.testing.assert_array_equal(array, original[name], f"the run changed feed {name}")


def read_cases(archive_name):
    folders = defaultdict(dict)
    with tarfile.open(Path(__file__).parent / archive_name) as archive:
        for member in archive:
            if member.isfile():
                folder, _, name = member.name.rpartition("/")
                folders[folder][name] = archive.extractfile(member).read()
    return [Case(name, files) for name, files in sorted(folders.items())]


def read_legacy_cases():
    return [
        case for name in ("conformance", "oracle") for case in read_cases(f"../frontend/formats/legacy/{name}.tar.xz")
    ]


CONFORMANCE, ORACLE = read_cases("conformance.tar.xz"), read_cases("oracle.tar.xz")
