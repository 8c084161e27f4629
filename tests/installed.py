"""Try an installed package as a user would. CI runs this in clean environments, without pytest."""

import importlib.metadata
import os
import re
import subprocess
import sys
from pathlib import Path

SCRIPT = """
import sys, torch, torch.nn as nn
torch.manual_seed(0)
model = nn.Linear(1, 1)
torch.save(model.state_dict(), sys.argv[1])
print(torch.load(sys.argv[1])["weight"])
print(torch.explain(model(torch.ones(1, 1)).sigmoid().sum()).formulas(), file=sys.stderr)
"""


def python(*arguments, **environment):
    command = [sys.executable, *arguments]
    return subprocess.check_output(command, encoding="utf-8", env=os.environ | environment)


def main():
    installed = {each.name.replace("-", "_") for each in importlib.metadata.distributions()}
    assert installed - {"pip", "setuptools"} == {"numpy", "safetensors", "tinygrad_edu"}, installed

    readme = (Path(__file__).parents[1] / "README.md").read_text(encoding="utf-8")
    program, shown = re.search(r"```python\n(.*?)```\s*```text\n(.*?)```", readme, re.S).groups()
    assert python("-c", program) == shown

    Path("script.py").write_text(SCRIPT)
    printed = python("-m", "tinygrad_edu", "script.py", "model.pt", PYTHONIOENCODING="ascii")
    assert printed == "tensor([[-0.0075]])\n", printed
    print("The quick start and the script runner work.")


if __name__ == "__main__":
    main()
