import json
import shlex
import sys
from typing import NamedTuple

import numpy as np
import piragua as pg
import pytest
from paddle_files import X, write_model
from piragua.cli import main


class Finished(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out, parse_constant=pytest.fail)  # NaN and Infinity are not JSON

    @property
    def rows(self):
        return [" ".join(line.split()) for line in self.out.splitlines()]


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """The working folder, with a Paddle model in `model` and its feed in `in.npz`."""
    monkeypatch.chdir(tmp_path)
    write_model(tmp_path / "model")
    np.savez("in.npz", x=X)
    return tmp_path


@pytest.fixture
def piragua(folder, monkeypatch, capsys):
    """Runs a command line in this process, which saves a start-up each time, and checks its exit status."""

    def run(line, status=0):
        monkeypatch.setattr(sys, "argv", ["piragua", *shlex.split(line)])
        with pytest.raises(SystemExit) as exit:
            main()
        finished = Finished(exit.value.code, *capsys.readouterr())
        assert finished.status == status, finished
        return finished

    return run


@pytest.fixture
def refused(piragua, folder):
    """Bad input gives status 2, a message, and no output of any kind."""

    def run(line, message):
        before = set(folder.rglob("*"))
        finished = piragua(line, status=2)
        assert message in finished.err
        assert (finished.out, set(folder.rglob("*"))) == ("", before)

    return run


@pytest.fixture
def mixed_places(folder, monkeypatch):
    """`mixed.pir` prints on the host, and adds on the executor's place. There is no CuPy."""
    monkeypatch.setitem(sys.modules, "cupy", None)
    b = pg.ir.Builder()
    y = b.print(b.full([16, 16], 1.0, place="cpu"))
    b.fetch(b.data("x", [16, 16]) + b.relu(y), "out")
    pg.save(b.program, "mixed.pir")
