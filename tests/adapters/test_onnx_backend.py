"""A sample of ONNX's node tests. `python tests/onnx_files.py` runs them all."""

import numpy as np
import piragua as pg
import pytest
from onnx import helper
from onnx_files import RANDOM, node_tests, outcome_of, parsed, run_node_test
from piragua.adapters import onnx_backend

REFUSED = {
    "adagrad|adam|momentum|ai_onnx_ml": "lacks: ai.onnx",
    "dequantizepacked|image_decoder|regex|string_|strnormalizer|tfidf": "uses ops that piragua lacks",
    "equal_string": "strings are not supported",
    "training_mode|training_dropout_default|training_dropout_mask": "training mode",
    "bitcast_2d_float|bitcast_float|bitcast_scalar_float|to_float": "cannot be read as",
    "test_not_": "opset 1; piragua reads 7 to",
    "roialign_mode_max": "mode cannot be 'max'",
    "large_count_include_pad_is_1_ceil_mode_is_True": "engines differ",
}


def sample(step):
    """Of the tests that end in each op, the last, and every so many before it."""
    by_op = {}
    for case in node_tests():
        if not case.name.startswith(RANDOM):
            by_op.setdefault(case.model.graph.node[-1].op_type, []).append(case)
    return [case for cases in by_op.values() for case in cases[::-step]]


def refusal_of(case):
    if case.name == "test_training_dropout":
        return "training mode"
    return next((reason for words, reason in REFUSED.items() if any(map(case.name.count, words.split("|")))), None)


def is_as_expected(case):
    outcome, reason = outcome_of(case, use_cinn=False)
    expected = refusal_of(case)
    return outcome == "refused" and expected in reason if expected else outcome.startswith("pass")


def test_a_sample_of_every_op_passes_or_is_refused_by_name():
    cases = sample(16)
    assert len(cases) > 250
    assert [case.name for case in cases if not is_as_expected(case)] == []


@pytest.mark.parametrize(
    "name",
    [
        "attention_4d_gqa_causal",
        "convinteger_with_padding",
        "gru_seq_length",
        "logsoftmax_small_log_probability_float32_axis_1_expanded",
        "loop11",
        "qlinearmatmul_3D_int8_float32",
        "resize_upsample_scales_cubic",
    ],
)
def test_fused(name):
    (case,) = (case for case in node_tests() if case.name == f"test_{name}")
    run_node_test(case)


def test_a_model_that_is_fed_its_axes_is_compiled_for_each_value_of_them():
    model = parsed("(float[2, 3] x, int64[1] axes) => (y) { y = ReduceSum <keepdims = 0> (x, axes) }")
    prepared, x = onnx_backend.prepare(model, use_cinn=False), np.float32([[1, 2, 3], [4, 5, 6]])
    assert prepared.is_specialized
    assert [prepared.run([x, np.int64([axis])])["y"].tolist() for axis in (0, 1, 0)] == [[5, 7, 9], [6, 15], [5, 7, 9]]


def test_inputs_come_as_a_list_a_dict_or_one_array():
    prepared, x = onnx_backend.prepare(parsed("(float[n] x) => (y) { y = Neg(x) }"), use_cinn=False), np.float32([1])
    assert not prepared.is_specialized
    assert [prepared.run(inputs)[0] for inputs in ([x], {"x": x}, x)] == [-1] * 3
    for inputs in ([x, x], {"z": x}):
        with pytest.raises(pg.Error, match="the model takes"):
            prepared.run(inputs)


def test_the_other_functions_of_a_backend():
    (y,) = onnx_backend.run_node(
        helper.make_node("Add", ["a", "b"], ["y"]), [np.int32([1]), np.int32([2])], use_cinn=False
    )
    assert (y.dtype, y.tolist()) == (np.int32, [3])
    assert onnx_backend.supports_device("CPU")
    assert not onnx_backend.supports_device("TPU")
    assert onnx_backend.is_compatible(parsed("(float[2, 2] x) => (y) { y = Relu(x) }"))
    assert not onnx_backend.is_compatible(parsed("(float[2] x) => (y) { y = own.Unknown(x) }"))
