"""What was saved in format version 1 must open, and mean the same, in every release."""

import hashlib
import tomllib
from pathlib import Path

import numpy as np
import piragua as pg
import pytest
from formats import signatures
from piragua.frontend.formats.readers import load_recording
from piragua.ir.core.definition import REGISTRY
from piragua.ir.core.locations import Location
from piragua.ir.errors import FormatError
from piragua.ir.text.versions import RELEASE

FOLDER = Path(__file__).with_name("1")
X = np.arange(12, dtype=np.float32).reshape(3, 4)
FEEDS = {'图 "x"\né': X, "pairs": np.eye(6, 5, dtype=np.int32), "flag": np.array(True)}
PRODUCT = np.float32([27, 119, 211])
FETCHES = {
    "weights": np.float64([1, 0, 255, 1, -128, 2, -300, 3, -70000, 4, 2**40, 5, 0.5, 6, 2.0**100, 7, 0.1, 0.1]),
    "numbers": np.float64([1, -2.5, 1e-320, 1.5e22, -0.0, np.inf, -np.inf, np.nan, 1]),
    "dims": np.int64([14, 7, 2, 2, 5, 3, 9, 2**63 - 1]),
    "product": PRODUCT,
    "counted": np.arange(5),
    "chosen": X,
    "grown": np.tile(PRODUCT, 4),
    "earliest": np.tile(PRODUCT, 2),
    "state": np.array(10, np.float32),
    "drawn": np.int64([104050, 161520, 362813, 984738]),
}


def assert_same(names, arrays, expected):
    assert list(names) == list(expected)
    for name, array in zip(names, arrays, strict=True):
        np.testing.assert_array_equal(array, expected[name], name, strict=True)


def test_the_samples_are_as_they_were_written():
    content = b"".join((FOLDER / f"sample.{suffix}").read_bytes() for suffix in ("piragua", "safetensors"))
    text = (FOLDER / "sample.pir").read_text(encoding="utf-8")  # whatever line ends a checkout gave it
    assert hashlib.sha256(content + text.encode()).hexdigest().startswith("8a6c3fb276b0cb60")


@pytest.mark.parametrize(("name", "use_cinn"), [("sample.pir", False), ("sample.piragua", True)])
def test_a_sample_gives_its_answers(name, use_cinn):
    program = pg.load(FOLDER / name)
    assert_same(program.fetch_names, pg.Executor(program, use_cinn=use_cinn, seed=7).run(FEEDS), FETCHES)
    assert program.ops_named("pd_op.data")[1].location == Location("pd_op.data", "net.py:7")


def test_the_recorded_run():
    _, feeds, fetches, seed = load_recording(FOLDER / "sample.piragua")
    assert_same(feeds, feeds.values(), FEEDS)
    assert_same(fetches, fetches.values(), FETCHES)
    assert seed == 7


def test_the_kernel_program_of_the_sample_runs_again_from_its_text(tmp_path):
    pg.save(pg.Executor(pg.load(FOLDER / "sample.pir"), use_cinn=False).kernel_program, tmp_path / "kernels.pir")
    program = pg.load(tmp_path / "kernels.pir")
    assert_same(program.fetch_names, pg.Executor(program, seed=7).run(FEEDS), FETCHES)


def test_no_op_attribute_choice_or_default_is_lost():
    now = signatures.current()
    lost = {name: set(promises) - set(now.get(name, ())) for name, promises in signatures.recorded().items()}
    assert {name: promises for name, promises in lost.items() if promises or name not in now} == {}


def test_what_an_op_gains_has_a_default():
    for name, promises in signatures.recorded().items():
        known = {promise.partition(":")[0] for promise in promises}
        for key, parameter in signatures.parameters_of(REGISTRY[name]).items():
            assert key in known or parameter.default is not parameter.empty, f"old text lacks {key} of {name}"


def test_all_that_can_be_saved_is_on_record():
    recorded = signatures.recorded()
    new = [name for name, now in signatures.current().items() if name not in recorded or set(now) - {*recorded[name]}]
    assert new == [], "run python tests/formats/signatures.py"


def test_a_newer_format_is_refused_before_it_is_read():
    with pytest.raises(FormatError, match=r"format version is 2, .*upgrade piragua"):
        pg.ir.parse("format 2\n<<< anything >>>")


@pytest.mark.parametrize("written", ["n//2 + (n + 1)//2", "min(n, 100)", "m", "3"])
def test_a_written_dim_gives_way_to_the_inferred_one(written):
    text = f'program {{ %x = pd_op.data() {{name = "x", shape = [n]}} : f32[{written}] }}'
    assert str(pg.ir.parse(text).block.ops[0].result.type) == "f32[n]"


@pytest.mark.parametrize("written", ["f64[n, 4]", "f32[n]", "f32[n, 5]", "array<f32[n, 4]>"])
def test_kind_element_type_rank_and_fixed_sizes_must_agree(written):
    with pytest.raises(FormatError, match="the results of"):
        pg.ir.parse(f'program {{ %x = pd_op.data() {{name = "x", shape = [n, 4]}} : {written} }}')


# As a rule would write it that gave a pool no window on an axis shorter than the window.
OLDER_POOL = """program {
  %x = pd_op.data() {name = "x", shape = [1, 1, 3, w]} : f32[1, 1, 3, w]
  %go = pd_op.data() {name = "go", shape = [], dtype = "bool"} : bool[]
  %pooled = pd_op.pool2d(%x) {kernel_size = [3, 3], strides = [2, 2]} : f32[1, 1, 1, WIDTH]
  %doubled = pd_op.while(%go, [%pooled]) : f32[1, 1, 1, WIDTH] region(%now: f32[1, 1, 1, WIDTH]) {
    %stop = pd_op.logical_not(%go) : bool[]
    %next = pd_op.add(%now, %now) : f32[1, 1, 1, WIDTH]
    cf.yield([%stop, %next])
  }
  %flat = pd_op.reshape(%doubled) {shape = [WIDTH]} : f32[WIDTH]
  pd_op.fetch(%flat) {name = "out"}
}""".replace("WIDTH", "((w + 1) // 2) - 1")


@pytest.mark.parametrize("use_cinn", [False, True])
def test_text_outlives_a_corrected_shape_rule(use_cinn):
    executor = pg.Executor(pg.ir.parse(OLDER_POOL), use_cinn=use_cinn)
    x = np.arange(15, dtype=np.float32).reshape(1, 1, 3, 5)
    assert executor.run({"x": x, "go": True})[0].tolist() == [24, 28]
    with pytest.raises(pg.Error, match="keeps the number of elements"):  # where the two rules differ
        executor.run({"x": x[..., :2], "go": True})


def test_text_names_the_release_that_is_packaged():
    project = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text())["project"]
    assert project["version"] == RELEASE
