"""The shape of the repository."""

import ast
import collections
import re
import subprocess
import sys
import tomllib
from pathlib import Path

import networkx as nx
import pytest

ROOT = Path(__file__).parents[1]
# The subfolders of each folder. One may import only from those before it.
ORDER = {
    ".": "ir scope kernels executor frontend adapters cli",
    "ir": "dims core dialects text analysis passes",
    "ir/dialects": "cinn_op pd_op",
    "ir/dialects/pd_op": "structure elementwise shape index reduce linalg nn vision",
    "ir/passes": "canonicalize decompose fuse check place",
    "kernels": "jit library",
    "kernels/library": "structure elementwise shape index reduce linalg nn vision",
    "kernels/jit": "loops cpu cuda",
    "kernels/jit/cpu": "runtime schedule maths codegen",
    "kernels/jit/cpu/schedule": "products quantization",
    "kernels/jit/cuda": "schedule codegen runtime",
    "executor": "plan targets compile run",
    "executor/targets": "cpu gpu",
    "frontend": "formats tracing numpy ops static",
    "frontend/formats": "paddle onnx",
    "frontend/formats/onnx": "ops",
    "frontend/formats/onnx/ops": "images",
    "frontend/formats/paddle": "legacy",
    "frontend/formats/paddle/legacy": "ops",
    "frontend/static": "capture library control python",
    "cli": "report batch commands",
}
FILES = sorted(path.relative_to(ROOT) for folder in ORDER["."].split() for path in (ROOT / folder).rglob("*.py"))
TREES = {file: ast.parse((ROOT / file).read_text()) for file in FILES}
MOST_ENTRIES = 14


def file_of(module):
    return next((each for each in (module.with_suffix(".py"), module / "__init__.py") if each in TREES), None)


def imports_of(file):
    """All of them, also those inside functions and those for the type checker alone."""
    for node in ast.walk(TREES[file]):
        if isinstance(node, ast.ImportFrom) and node.level == len(file.parts) and not node.module:
            assert file.parts[0] in ("adapters", "cli"), f"{file} is among what the package's own file imports"
        elif isinstance(node, ast.ImportFrom) and node.level:
            module = Path(*file.parents[node.level - 1].parts, *filter(None, (node.module or "").split(".")))
            yield from (file_of(module / alias.name) or file_of(module) for alias in node.names)
        elif isinstance(node, ast.Import | ast.ImportFrom):
            assert "piragua" not in ast.unparse(node), f"{file} should import relatively"


IMPORTS = nx.DiGraph((file, imported) for file in FILES for imported in imports_of(file))


def imports_between_entries(folder):
    """The files and subfolders of `folder`, with an edge wherever something in one imports something in another."""
    inside = (edge for edge in IMPORTS.edges if all(Path(folder) in file.parents for file in edge))
    entries = ([file.relative_to(folder).parts[0] for file in edge] for edge in inside)
    return nx.DiGraph((importer, imported) for importer, imported in entries if importer != imported)


def test_no_files_import_each_other_in_a_circle():
    assert len(IMPORTS) > 200
    assert next(nx.simple_cycles(IMPORTS), None) is None


@pytest.mark.parametrize("folder", ORDER)
def test_a_subfolder_imports_only_from_those_before_it(folder):
    graph, order = imports_between_entries(folder), ORDER[folder].split()
    assert next(nx.simple_cycles(graph), None) is None
    for number, subfolder in enumerate(order):
        assert nx.descendants(graph, subfolder).isdisjoint(order[number:]) if subfolder in graph else True, subfolder


def test_the_order_names_every_subfolder():
    listed = {Path(folder, subfolder) for folder, subfolders in ORDER.items() for subfolder in subfolders.split()}
    assert listed == {file.parent for file in FILES}


def test_a_folder_reads_at_a_glance():
    entries = {entry for file in FILES for entry in (file, file.parent) if entry.name != "__init__.py"}
    counts = collections.Counter(entry.parent for entry in entries)
    assert {folder: count for folder, count in counts.items() if count > MOST_ENTRIES} == {}


def test_no_two_classes_share_a_name():
    classes = (node.name for tree in TREES.values() for node in tree.body if isinstance(node, ast.ClassDef))
    assert [name for name, count in collections.Counter(classes).items() if count > 1 and name[0] != "_"] == []


def test_only_the_targets_and_placement_ask_which_kind_of_place_they_have():
    def asks(tree):
        tests = (ast.unparse(node) for node in ast.walk(tree) if isinstance(node, ast.Compare))
        return any(re.search(r"\bCPU\b|'cpu'|'gpu", test) for test in tests)

    asking = [file.as_posix() for file, tree in TREES.items() if asks(tree)]
    assert asking == ["executor/targets/__init__.py", "ir/passes/place/placement.py"]


def test_only_one_file_knows_the_operating_system():
    modules = "fcntl|grp|msvcrt|platform|posix|pwd|resource|termios|winreg"
    of_os = r"name|uname|fork|register_at_fork|sched_\w+|cpu_count|get\w*[ug]id|sysconf|nice|f?chown|killpg"
    elsewhere = r"sys\.platform|\.st_[ug]id|\b(CDLL|WinDLL|windll)\b|'(sched_yield|forkserver|/proc/|/sys/|/dev/|/tmp)"
    pattern = re.compile(rf"(?m)^ *(import|from) ({modules})\b|\bos\.({of_os})\b|hasattr\(os,|{elsewhere}")
    knowing = [file.as_posix() for file, tree in TREES.items() if pattern.search(ast.unparse(tree))]
    assert knowing == ["ir/operating_system.py"]


def test_every_package_is_installed():
    listed = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["setuptools"]["packages"]
    assert set(listed) == {"piragua", *(".".join(["piragua", *file.parent.parts]) for file in FILES)}


def test_llvm_is_loaded_only_when_needed(tmp_path):
    subprocess.run(
        [sys.executable, "-c", "import sys, piragua; assert 'llvmlite' not in sys.modules"], check=True, cwd=tmp_path
    )
