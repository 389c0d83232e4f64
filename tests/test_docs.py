import re
from pathlib import Path

import pytest
import worked_example
from paddle_files import write_model

ROOT = Path(__file__).parents[1]


@pytest.mark.parametrize(
    "page",
    [
        "README.md",
        "docs/architecture.md",
        "docs/from-onnx-runtime.md",
        "docs/from-paddle-inference.md",
        "docs/ir.md",
        "docs/numerics.md",
        "docs/onnx-models.md",
        "docs/paddle-models.md",
        "docs/saved-format.md",
        "docs/python-api.md",
        "docs/running.md",
        "docs/to-static.md",
    ],
)
def test_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_model(tmp_path)
    examples = re.findall(r"```python\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)
    assert examples
    (script := tmp_path / "examples.py").write_text("\n".join(examples))  # `to_static` reads the source
    exec(compile(script.read_text(), script, "exec"), {})


def test_links_lead_somewhere():
    for page in [*ROOT.glob("*.md"), *(ROOT / "docs").glob("*.md")]:
        for target in re.findall(r"\]\(([\w./-]+)[#)]", page.read_text()):
            assert (page.parent / target).exists(), f"{page.name} links to {target}"


def test_the_worked_example_is_current():
    assert worked_example.PAGE.read_text() == worked_example.current_page(), "run python tests/worked_example.py"


def test_the_files_that_pages_name_exist():
    folders = ("adapters", "benchmarks", "cli", "examples", "executor", "frontend", "ir", "kernels", "scope", "tests")
    paths = [
        f"/{path.relative_to(ROOT)}{'/' * path.is_dir()}" for folder in folders for path in (ROOT / folder).rglob("*")
    ]
    paths += [f"/{folder}/" for folder in folders]
    for page in [*ROOT.glob("*.md"), *(ROOT / "docs").glob("*.md")]:
        for name in re.findall(r"`([\w/]+(?:\.py|/))`", page.read_text()):
            assert name.startswith("build/") or any(path.endswith(f"/{name}") for path in paths), f"{page.name}: {name}"
