"""Scripts in the forms that ONNX Runtime's manual gives."""

import numpy as np
import onnx
import piragua as pg
import pytest
from piragua.adapters import onnxruntime

MODEL = onnx.parser.parse_model("""
<ir_version: 10, opset_import: ["": 21], producer_name: "test", metadata_props: ["labels": "猫 dog"]>
both (float[batch, ?, 2] x) => (float[batch, ?, 2] doubled, int64[3] sizes, seq(float[batch, ?, 2]) pair) {
  doubled = Add(x, x)
  sizes = Shape(x)
  pair = SequenceConstruct(x, doubled)
}
""")
X = np.arange(6, dtype=np.float32).reshape(1, 3, 2)


@pytest.fixture
def session():
    return onnxruntime.InferenceSession(MODEL.SerializeToString(), providers=["CPUExecutionProvider"])


@pytest.mark.parametrize("name", ["model.onnx", "model.bin"])
def test_a_session_from_a_path(tmp_path, name):
    (tmp_path / name).write_bytes(MODEL.SerializeToString())
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_ALL
    options.intra_op_num_threads = 3
    session = onnxruntime.InferenceSession(str(tmp_path / name), sess_options=options)
    doubled, sizes, pair = session.run(None, {session.get_inputs()[0].name: X})
    np.testing.assert_array_equal([doubled, *pair], [2 * X, X, 2 * X])
    assert sizes.tolist() == [1, 3, 2]
    assert session._executor._options["threads"] == 3


def test_outputs_come_in_the_order_asked_for(session):
    sizes, doubled = session.run(["sizes", "doubled"], {"x": X})
    assert (sizes.shape, doubled.shape) == ((3,), (1, 3, 2))
    with pytest.raises(pg.Error, match="no output 'y'"):
        session.run(["y"], {"x": X})


def test_a_model_is_described_as_it_declares_itself(session):
    assert [(each.name, each.type, each.shape) for each in (*session.get_inputs(), *session.get_outputs())] == [
        ("x", "tensor(float)", ["batch", None, 2]),
        ("doubled", "tensor(float)", ["batch", None, 2]),
        ("sizes", "tensor(int64)", [3]),
        ("pair", "seq(tensor(float))", []),
    ]
    meta = session.get_modelmeta()
    assert (meta.custom_metadata_map, meta.producer_name, meta.graph_name) == ({"labels": "猫 dog"}, "test", "both")


def test_bound_inputs_and_outputs(session):
    binding = session.io_binding()
    binding.bind_ortvalue_input("x", onnxruntime.OrtValue.ortvalue_from_numpy(X))
    binding.bind_output("doubled")
    session.run_with_iobinding(binding)
    np.testing.assert_array_equal(binding.copy_outputs_to_cpu(), [2 * X])
    assert binding.get_outputs()[0].data_type() == "tensor(float)"


def test_a_provider_that_is_not_there_is_passed_over_with_a_warning(session):
    with pytest.warns(UserWarning, match="TensorrtExecutionProvider is not available"):
        session.set_providers([("TensorrtExecutionProvider", {"device_id": 0}), "CPUExecutionProvider"])
    assert session.get_providers() == ["CPUExecutionProvider"]
