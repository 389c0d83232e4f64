import os
import shutil
import socket
import sys
from pathlib import Path

import numpy as np
import piragua as pg
import pytest
from piragua.cli.batch.cluster import attempt
from piragua.cli.batch.jobs import Job, Outcome, Worker
from piragua.frontend.formats.disk import writing_atomically
from safetensors.numpy import save_file
from support import build

COMMAND = "batch p.piragua feeds results --no-cinn"


def save_program(gain):
    pg.save(build(lambda b, x: [x * b.parameter("gain", np.float32([gain])), x], [None]), "p.piragua")


def answers():
    found = {}
    for path in Path("results").rglob("*"):
        if path.is_file():
            with np.load(path) as archive:
                found[path.relative_to("results").as_posix()] = archive["out"].tolist()
    return found


def counts(finished):
    return finished.json["ran"], finished.json["already_done"], [each["file"] for each in finished.json["failed"]]


@pytest.fixture(autouse=True)
def _three_feeds(folder):
    save_program(10)
    Path("feeds/图 片").mkdir(parents=True)
    np.savez("feeds/a.npz", x0=np.float32([1]))
    np.save("feeds/b.v2.npy", np.float32([2, 2]))
    save_file({"x0": np.float32([3])}, "feeds/图 片/c.safetensors")
    Path("feeds/notes.txt").touch()
    Path("feeds/._a.npz").touch()


ANSWERS = {"a.npz": [10], "b.v2.npz": [20, 20], "图 片/c.npz": [30]}


def test_batch(piragua):
    assert piragua("batch p.piragua feeds results").out.startswith("3 files: 3 ran, 0 already done, 0 failed.")
    assert answers() == ANSWERS


def test_it_resumes_after_an_interruption(piragua, monkeypatch):
    def interrupted(self, job, run=Worker._run):
        if job.name == "b.v2.npy":
            with writing_atomically(job.result) as temporary:
                shutil.copytree(temporary.parent, f"{temporary.parent}-killed")
                raise KeyboardInterrupt
        run(self, job)

    with monkeypatch.context() as patch:
        patch.setattr(Worker, "_run", interrupted)
        piragua(COMMAND, status=130)
    first = os.stat("results/a.npz").st_ino
    assert counts(piragua(f"{COMMAND} --json")) == (2, 1, [])
    assert (answers(), os.stat("results/a.npz").st_ino) == (ANSWERS, first)
    assert counts(piragua(f"{COMMAND} --json")) == (0, 3, [])


def test_a_stale_result_is_never_taken_as_done(piragua):
    piragua(COMMAND)
    before = os.stat("feeds/a.npz")
    np.savez("feeds/a.npz", x0=np.float32([5]))
    os.utime("feeds/a.npz", ns=(before.st_atime_ns, before.st_mtime_ns))
    Path("results/b.v2.npz").write_bytes(Path("results/b.v2.npz").read_bytes()[:-1])
    assert counts(piragua(f"{COMMAND} --json")) == (2, 1, [])
    assert answers() == ANSWERS | {"a.npz": [50]}
    save_program(100)  # the same text, with other weights
    assert counts(piragua(f"{COMMAND} --json")) == (3, 0, [])
    assert answers()["a.npz"] == [500]
    for options in ("--fetch out", "--fetch out --seed 1"):
        assert counts(piragua(f"{COMMAND} {options} --json")) == (3, 0, [])


def test_bad_files_are_reported_and_the_rest_still_run(piragua):
    piragua(COMMAND)
    Path("feeds/a.npz").write_bytes(b"PK")
    np.save("feeds/matrix.npy", np.ones((2, 2), np.float32))
    for name in ("twin.npy", "twin.npz", "z.npy"):
        Path("feeds", name).write_bytes(Path("feeds/b.v2.npy").read_bytes())
    Path("feeds/gone.npz").symlink_to("nowhere")
    finished = piragua(f"{COMMAND} --json", status=2)
    assert counts(finished) == (1, 2, ["a.npz", "gone.npz", "matrix.npy", "twin.npy", "twin.npz"])
    for message in ("a.npz: this is not a whole .npz", "matrix.npy: feed 'x0' must be", "the same result file"):
        assert message in finished.err
    assert answers() == {"b.v2.npz": [20, 20], "图 片/c.npz": [30], "z.npz": [20, 20]}


def test_a_users_own_file_is_not_overwritten(piragua):
    Path("results").mkdir()
    np.savez("results/a.npz", out=[7])
    assert "is in the way" in piragua(COMMAND, status=2).err
    assert answers() == ANSWERS | {"a.npz": [7]}


def test_results_inside_the_feeds_are_not_taken_for_feeds(piragua):
    piragua("batch p.piragua feeds feeds/out --no-cinn")
    assert counts(piragua("batch p.piragua feeds feeds/out --no-cinn --json")) == (0, 3, [])


def test_each_file_draws_what_replay_would(piragua):
    pg.save(build(lambda b, x: x + b.uniform([1]), [None]), "p.piragua")
    piragua(f"{COMMAND} --seed 5")
    replayed = piragua("replay p.piragua --feed feeds/b.v2.npy --seed 5 --no-cinn --json").json
    assert answers()["b.v2.npz"] == replayed["fetches"][0]["first"]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("nowhere results", "nowhere: there is no such folder"),
        ("model results", "there is no .npz"),
        ("feeds ./feeds", "a folder of their own"),
        ("feeds in.npz", "a folder of their own"),
        ("feeds results --fetch y", "there is no fetch 'y'"),
        ("feeds results --actors 2", "--actors needs --ray"),
        ("feeds results --ray head", "HOST:PORT"),
        ("feeds results --ray local", 'install piragua with its "ray" extra'),
    ],
)
def test_bad_input(refused, monkeypatch, line, message):
    monkeypatch.setitem(sys.modules, "ray.data", None)
    refused(f"batch p.piragua {line}", message)


def test_an_address_where_no_ray_listens(refused):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        refused(f"{COMMAND} --ray 127.0.0.1:{unused.getsockname()[1]}", "no Ray answers there")


def test_a_file_that_workers_keep_dying_on_is_given_up():
    def dying(job):
        raise SystemExit

    def working(job):
        return Outcome(job, None)

    job = Job("a.npz", Path("feeds/a.npz"), Path("results/a.npz"))
    for deaths, problem in [(2, None), (2, None), (3, "its worker died 3 times, perhaps for lack of memory")]:
        for _ in range(deaths):
            with pytest.raises(SystemExit):
                attempt(dying, job, "one")
        assert attempt(working, job, "one").problem == problem
    assert attempt(working, job, "another").problem is None


def test_linked_folders_are_followed_but_not_in_circles(piragua):
    save_program(1)
    for name in ("linking", "other"):
        Path(name).mkdir()
        np.save(f"{name}/a.npy", np.ones(2, np.float32))
    for link, target in {"linking/linked": "../other", "other/back": "../linking", "linking/gone": "../lost"}.items():
        Path(link).symlink_to(target)
    report = piragua("batch p.piragua linking results --json", status=2).json
    assert (report["ran"], [each["file"] for each in report["failed"]]) == (2, ["gone"])
    assert Path("results/linked/a.npz").exists()
