"""Each format's ways to spell a quantized product. Those of ONNX reach one contraction of bytes."""

import numpy as np
import piragua as pg
import pytest
from legacy_files import feeds_like, op, program, variable
from onnx.reference import ReferenceEvaluator
from onnx_files import parsed, written
from paddle_files import weights_file
from support import contracted_types, random

IMAGE, WHOLE = random(2, 4, 5, 6), np.rint(random(8, 4, 3, 3) * 60).clip(-127, 127)
BYTES = [["uint8", "int8", "int32"]]
# Scales are powers of two, so every order of the arithmetic gives the same bits.
STEPS = np.float32(2) ** -np.arange(5, 13, dtype=np.float32)
SETTINGS = {"s": np.float32(1 / 32), "z": np.uint8(131), "w": WHOLE.astype(np.int8), "t": STEPS}
SETTINGS |= {"u": np.zeros(8, np.int8), "m": WHOLE.astype(np.int8).reshape(36, 8)[:6], "o": np.float32(0.25)}
PADS = "<pads = [1, 1, 1, 1]>"


@pytest.mark.parametrize(
    "nodes",
    [
        f"""q = QuantizeLinear(x, s, z) d = DequantizeLinear(q, s, z) f = DequantizeLinear <axis = 0> (w, t, u)
        c = Conv {PADS} (d, f) y = QuantizeLinear(c, o, z)""",
        f"q = QuantizeLinear(x, s, z) y = QLinearConv {PADS} (q, s, z, w, t, u, o, z)",
        "q = QuantizeLinear(x, s, z) y = QLinearMatMul(q, s, z, m, t, u, o, z)",
        f"q, r, p = DynamicQuantizeLinear(x) y = ConvInteger {PADS} (q, w, p)",
        "q, r, p = DynamicQuantizeLinear(x) y = MatMulInteger(q, m, p, u)",
    ],
    ids=["QDQ", "QLinearConv", "QLinearMatMul", "ConvInteger", "MatMulInteger"],
)
def test_onnx(tmp_path, nodes):
    model = parsed(f"(float[n, 4, 5, 6] x) => (y) {{ {nodes} }}", **SETTINGS)
    executor = pg.Executor(pg.load(written(tmp_path, model)))
    (expected,) = ReferenceEvaluator(model).run(None, {"x": IMAGE})
    np.testing.assert_array_equal(executor.run({"x": IMAGE})[0], expected, strict=True)
    assert contracted_types(executor) == BYTES
    assert "f64" not in str(executor.kernel_program)


def convolution(image, filter, result):
    return op("conv2d", {"Input": image, "Filter": filter}, {"Output": result}, paddings=[1, 1])


def linear(kind, source, scale, result, axis):
    return op(f"{kind}_linear", {"X": source, "Scale": scale}, {"Y": result}, quant_axis=axis)


PADDLE_FORMS = {
    "linear": [
        linear("quantize", "x", "s", "q", -1),
        linear("dequantize", "q", "s", "d", -1),
        linear("dequantize", "w", "t", "f", 0),
        convolution("d", "f", "out"),
    ],
    "simulated": [
        op("fake_quantize_dequantize_moving_average_abs_max", {"X": "x", "InScale": "s"}, "d", is_test=True),
        op("fake_channel_wise_quantize_dequantize_abs_max", "real", "f"),
        convolution("d", "f", "out"),
    ],
    "frozen": [
        op("fake_quantize_range_abs_max", {"X": "x", "InScale": "s"}, "q", is_test=True),
        convolution("q", "w", "c"),
        op("fake_channel_wise_dequantize_max_abs", {"X": "c", "Scales": "t,s"}, "out", quant_bits=[8, 8]),
    ],
}


@pytest.mark.parametrize("form", PADDLE_FORMS)
def test_paddle_computes_in_floats_and_passes_nan_on(tmp_path, form):
    whole, image = WHOLE.copy(), IMAGE.copy()
    image[0, 0, 0, 0] = np.nan
    whole[:, 0, 0, 0], steps = 127, STEPS.reshape(8, 1, 1, 1)
    weights = {"s": np.float32([127 / 32]), "t": STEPS * 127, "w": whole, "real": whole * steps}
    stored = [variable(name, array.shape, persistable=True) for name, array in weights.items()]
    (tmp_path / "model.pdmodel").write_bytes(program(feeds_like(x=IMAGE), PADDLE_FORMS[form], variables=stored))
    (tmp_path / "model.pdiparams").write_bytes(weights_file(dict(sorted(weights.items()))))
    executor = pg.Executor(pg.load(tmp_path))
    windows = np.lib.stride_tricks.sliding_window_view(np.pad(image, [(0, 0)] * 2 + [(1, 1)] * 2), (3, 3), (2, 3))
    expected = np.einsum("ncxyrs,ocrs->noxy", np.rint(windows * 32).clip(-127, 127) / 32, weights["real"])
    np.testing.assert_allclose(executor.run({"x": image})[0], expected, 1e-6)
