import piragua as pg
import pytest
from piragua.ir.errors import CompilerError, ShapeError, UnsupportedError
from support import build


def test_an_error_names_the_op_its_types_and_the_line():
    with pytest.raises(ShapeError) as caught:
        build(lambda b, x, w: b.matmul(x, w), ["batch", 64], [32, 64])
    assert "64 must equal 32" in str(caught.value)
    assert "pd_op.matmul(f32[batch, 64], f32[32, 64])" in str(caught.value)
    assert f"test_builder.py:{caught.traceback[0].lineno + 1}" in str(caught.value)


@pytest.mark.parametrize(
    ("function", "error", "message"),
    [
        (lambda b, x: b.no_such_op(x), UnsupportedError, "no op pd_op.no_such_op"),
        (lambda b, x: b.softmax(x, axes=1), ShapeError, "no attribute axes; there are: axis"),
        (lambda b, x: b.softmax(x, axis=4), ShapeError, "axis 4 is out of range"),
        (lambda b, x: b.pool2d(x, [2, 2], pooling_type="lp"), UnsupportedError, "'lp'; it must be one of 'max', 'avg'"),
        (lambda b, x: x + b.cast(x, "int32"), ShapeError, "one element type"),
        (lambda b, x: b.reshape(x, [7]), ShapeError, "keeps the number of elements"),
        (lambda b, x: b.add(x), ShapeError, "operand y is missing"),
    ],
)
def test_refusals(function, error, message):
    with pytest.raises(error, match=message):
        build(function, [1, 2, 4, 4])


def test_the_verifier_finds_a_use_before_its_definition():
    program = build(lambda b, x: b.exp(b.abs(x)), [3])
    program.block.ops[1:3] = program.block.ops[2:0:-1]
    with pytest.raises(CompilerError, match="used where it is not defined"):
        pg.ir.verify(program)


def test_the_verifier_finds_a_wrong_type():
    program = build(lambda b, x: b.exp(x), [3])
    result = program.block.ops[1].result
    result.type = result.tensor.with_shape([4])
    with pytest.raises(CompilerError, match=r"f32\[4\], not f32\[3\]"):
        pg.ir.verify(program)
