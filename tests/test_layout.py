"""The shape of the repository."""

import ast
import subprocess
import sys
import tomllib
from pathlib import Path

ROOT = Path(__file__).parents[1]
LAYERS = ["ir", "scope", "kernels", "executor", "frontend", "cli"]


def imported_layers(path):
    package = path.relative_to(ROOT).parts[:-1]
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.ImportFrom) and node.level:
            target = [*package[: len(package) - node.level + 1], *filter(None, (node.module or "").split("."))]
            yield from target[:1] or [alias.name for alias in node.names]
        elif isinstance(node, ast.Import | ast.ImportFrom):
            assert "piragua" not in ast.unparse(node), f"{path} should import relatively"


def test_a_folder_imports_only_from_those_below_it():
    for height, layer in enumerate(LAYERS):
        for path in (ROOT / layer).rglob("*.py"):
            assert set(imported_layers(path)) <= set(LAYERS[: height + 1]), path


def test_every_package_is_installed():
    folders = {path.parent.relative_to(ROOT) for layer in LAYERS for path in (ROOT / layer).rglob("*.py")}
    listed = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["setuptools"]["packages"]
    assert set(listed) == {"piragua", *(".".join(["piragua", *folder.parts]) for folder in folders)}


def test_llvm_is_loaded_only_when_needed(tmp_path):
    subprocess.run(
        [sys.executable, "-c", "import sys, piragua; assert 'llvmlite' not in sys.modules"], check=True, cwd=tmp_path
    )
