from pathlib import Path

from ops.table import HEADER, PAGE, current_page
from piragua.ir.core.definition import REGISTRY, Trait, keywords_of
from piragua.ir.dialects import pd_op
from piragua.kernels import library
from piragua.kernels.library.registry import KERNELS

SCOPE_OPS = {"builtin.get_variable", "builtin.set_variable"}


def test_every_op_that_computes_has_a_library_kernel():
    def is_run_by_the_executor(op):
        return (
            Trait.INTERFACE in op.traits or op.takes_regions or op.name.startswith("pd_kernel.") or op.name in SCOPE_OPS
        )

    assert [op for op in REGISTRY.values() if op not in KERNELS and not is_run_by_the_executor(op)] == []


def test_kernels_ask_only_for_what_their_ops_declare():
    for op, kernel in KERNELS.items():
        optional = set(getattr(kernel, "__kwdefaults__", None) or ())
        assert keywords_of(kernel) <= {*op.attributes, *optional, "result", "attributes"}, op


def test_each_family_of_ops_has_a_file_of_kernels():
    roots = (Path(package.__file__).parent for package in (pd_op, library))
    ops, kernels = ({str(file.relative_to(root)) for file in root.rglob("*.py")} for root in roots)
    assert ops - {"structure/control_flow.py", "elementwise/definitions.py", "data_formats.py"} == kernels - {
        "registry.py",
        "structure/host_call.py",  # its ops are in the builtin dialect
    }


def test_the_documented_table_is_current():
    assert HEADER in PAGE.read_text()
    assert PAGE.read_text() == current_page(), "run python tests/ops/table.py"
