import piragua as pg
import pytest
from piragua.ir.passes.canonicalize.cleanup import drop_dead_ops
from piragua.ir.passes.canonicalize.simplification import simplify
from piragua.ir.passes.decompose.quantization import contract_as_stored

FEEDS = """%x = pd_op.data() {name = "x", shape = [4, 4], dtype = "uint8"}
           %y = pd_op.data() {name = "y", shape = [4, 4], dtype = "int8"}
           %rows = pd_op.data() {name = "rows", shape = [4, 1]}
           %columns = pd_op.data() {name = "columns", shape = [1, 4]}"""


def product_with_left(ops):
    return pg.ir.parse(f"""program {{ {FEEDS}
        %wide = pd_op.cast(%x) {{dtype = "float32"}}
        {ops}
        %right = pd_op.cast(%y) {{dtype = "float32"}}
        %p = cinn_op.contract(%left, %right) {{equation = "ik,kj->ij"}}
        pd_op.fetch(%p) {{name = "out"}} }}""")


def rewritten(program):
    for apply in (contract_as_stored, simplify, drop_dead_ops):
        apply(program)
    return str(program)


def test_a_scale_for_each_row_leaves_the_sum_through_a_transpose():
    before = product_with_left("%a = pd_op.multiply(%columns, %wide) %left = pd_op.transpose(%a) {perm = [1, 0]}")
    after = pg.ir.parse(f"""program {{ {FEEDS}
        %a = pd_op.transpose(%x) {{perm = [1, 0]}}
        %p = cinn_op.contract(%a, %y) {{equation = "ik,kj->ij", dtype = "int32"}}
        %total = pd_op.cast(%p) {{dtype = "float32"}}
        %scale = cinn_op.reshape(%columns) {{shape = [4, 1]}}
        %real = pd_op.multiply(%total, %scale)
        pd_op.fetch(%real) {{name = "out"}} }}""")
    assert rewritten(before) == str(after)


@pytest.mark.parametrize(
    "ops",
    [
        "%left = pd_op.multiply(%wide, %columns)",
        "%left = pd_op.divide(%rows, %wide)",
        "%left = pd_op.subtract(%wide, %rows)",
        "%z = pd_op.full() {shape = [], value = 0.5} %left = pd_op.subtract(%wide, %z)",
        "%z = pd_op.full() {shape = [], value = 256} %left = pd_op.subtract(%wide, %z)",
        "%z = pd_op.full() {shape = [], value = 3} %a = pd_op.multiply(%wide, %rows) %left = pd_op.subtract(%a, %z)",
        "%a = pd_op.multiply(%wide, %rows) %left = cinn_op.reverse(%a) {axis = [0]}",
    ],
    ids=["along the sum", "a reciprocal", "any float", "a fraction", "no byte", "after the scale", "reordered"],
)
def test_near_misses_stay_in_floats(ops):
    assert rewritten(product_with_left(ops)) == str(product_with_left(ops))
