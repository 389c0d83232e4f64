import re
from pathlib import Path


def test_the_example_runs(cupy):
    (example,) = re.findall(r"```python\n(.*?)```", (Path(__file__).parents[2] / "docs/gpu.md").read_text(), re.DOTALL)
    exec(example, {})
