"""`piragua batch --ray`, on a real Ray that listens on loopback and calls nothing else."""

import contextlib
import importlib.util
import json
import os
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from paddle_files import EXPECTED, X
from piragua.cli.batch import cluster as cluster_module

pytestmark = [
    pytest.mark.skipif(not importlib.util.find_spec("ray"), reason='Ray is not installed; it is the "ray" extra'),
    pytest.mark.skipif(sys.platform != "linux", reason="Ray's processes are found through /proc"),
]

PATIENCE = 240  # seconds

# With no accelerator, Ray asks no cloud's metadata service about one. The head ends when its input is closed.
HEAD = """
import sys, ray
context = ray.init(
    "local", num_cpus=1, num_gpus=0, resources={"TPU": 0}, object_store_memory=100 << 20, include_dashboard=False,
    _node_ip_address="127.0.0.1", _temp_dir=sys.argv[1],
)
print("address", context.address_info["gcs_address"], flush=True)
sys.stdin.read()
ray.shutdown()
"""


def quiet_environment(home):
    # Even with reporting off, Ray probes the metadata addresses of three clouds unless it finds this file.
    Path(home, "ray_bootstrap_config.yaml").write_text("{}")
    return {name: value for name, value in os.environ.items() if not name.startswith("RAY_")} | {
        "HOME": home,
        "PYTHONPATH": os.pathsep.join(sys.path),
        "RAY_TMPDIR": home,
        "RAY_USAGE_STATS_ENABLED": "0",
        "RAY_USAGE_STATS_REPORT_URL": "none",  # where Ray would report that reporting is off
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # on any system: use loopback, and look for no route outside
    }


def processes_in(session):
    found = []
    for status in Path("/proc").glob("[0-9]*/stat"):
        with contextlib.suppress(OSError):
            state, _, _, own_session = status.read_text().rpartition(")")[2].split()[:4]
            found += [int(status.parent.name)] * (int(own_session) == session and state != "Z")
    return found


def wait_for(condition):
    end = time.monotonic() + PATIENCE
    while not (outcome := condition()):
        assert time.monotonic() < end
        time.sleep(0.5)
    return outcome


@contextlib.contextmanager
def session(command, environment, **pipes):
    """A process and all that it starts. None of them outlives the block."""

    def all_have_ended():
        for pid in (alive := processes_in(leader.pid)):
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
        return not alive

    with subprocess.Popen(command, env=environment, text=True, start_new_session=True, **pipes) as leader:
        try:
            yield leader
        finally:
            wait_for(all_have_ended)


@pytest.fixture
def cluster(folder):
    with tempfile.TemporaryDirectory() as home:  # pytest's own is too long a path for a socket
        environment, pipe = quiet_environment(home), subprocess.PIPE
        with session([sys.executable, "-c", HEAD, home], environment, stdin=pipe, stdout=pipe) as head:
            address = next(line.split()[1] for line in head.stdout if line.startswith("address"))
            assert address.startswith("127.0.0.1:")
            yield address, head.pid, environment


def reader_of(path, session):
    for pid in processes_in(session):
        with contextlib.suppress(OSError):
            if any(link.readlink() == path for link in Path(f"/proc/{pid}/fd").iterdir()):
                return pid
    return None


def test_a_batch_survives_a_killed_worker_and_a_bad_file(cluster, folder, piragua):
    """One feed is a pipe at first, so the worker that reads it waits there until it is killed."""
    address, ray_session, environment = cluster
    Path("feeds").mkdir()
    for number in range(40):
        np.savez(f"feeds/{number:02}.npz", x=np.repeat(X, number + 1, axis=0))
    Path("feeds/bad.npz").write_bytes(b"PK")
    trap = Path("feeds/21.npz").resolve()
    trap.rename("21.npz")
    os.mkfifo(trap)
    command = [sys.executable, "-m", "piragua", "batch", "model", "feeds", "results", "--ray", address, "--json"]
    with (
        open(trap, "r+b", buffering=0),
        session(command, environment, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as batch,
    ):
        worker = wait_for(lambda: batch.poll() is not None or reader_of(trap, ray_session))
        assert batch.poll() is None, batch.communicate()
        assert list(Path("results").glob("*.npz"))
        Path("21.npz").replace(trap)
        os.kill(worker, signal.SIGKILL)
        out, err = batch.communicate(timeout=PATIENCE)
    assert batch.returncode == 2, err
    report = json.loads(out)
    assert (report["ran"], [each["file"] for each in report["failed"]]) == (40, ["bad.npz"])
    assert "Traceback" not in err
    assert "DeprecationWarning" not in err
    assert sorted(os.listdir("results")) == [f"{number:02}.npz" for number in range(40)]
    for number in range(40):
        with np.load(f"results/{number:02}.npz") as results:
            np.testing.assert_array_equal(results["fetch_name_0"], np.repeat(EXPECTED, number + 1, axis=0), strict=True)
    assert piragua("batch model feeds results --json", status=2).json["already_done"] == 40


def test_a_local_ray_is_started_on_loopback_with_nothing_to_contact(piragua, monkeypatch):
    """Ray is not started here: were these settings wrong, the test itself would call out."""
    seen = {}

    def init(address, **options):
        seen.update(options, environment=dict(os.environ), home=sorted(os.listdir(Path.home())))
        raise RuntimeError("this is far enough")

    monkeypatch.setattr(cluster_module, "_import_ray", lambda: SimpleNamespace(init=init))
    Path("feeds").mkdir()
    np.save("feeds/a.npy", X)
    before = dict(os.environ)
    assert "far enough" in piragua("batch model feeds results --ray local", status=2).err
    assert (seen["_node_ip_address"], seen["include_dashboard"], seen["resources"]) == ("127.0.0.1", False, {"TPU": 0})
    quiet = {
        name: value for name, value in quiet_environment(".").items() if name.startswith(("RAY_USAGE", "RAY_ENABLE"))
    }
    assert quiet.items() <= seen["environment"].items() and seen["home"] == ["ray_bootstrap_config.yaml"]
    assert dict(os.environ) == before
