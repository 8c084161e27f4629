"""docs/api.md names everything that the packages export, and nothing that they lack."""

import importlib
import inspect
import pkgutil
import re
from collections import defaultdict

import pytest

from tests.scripts import ROOT

PAGE = (ROOT / "docs/api.md").read_text(encoding="utf-8")
LISTED = defaultdict(set)
for path, members in re.findall(
    r"^::: (\S+)\n(?: .*\n)*? +members: \[([^]]*)\]", PAGE, re.MULTILINE
):
    LISTED[path].update(re.findall(r"\w+", members))


@pytest.mark.parametrize(
    "package", ["", ".autograd", ".nn", ".nn.functional", ".optim", ".testing", ".utils.data"]
)
def test_every_exported_name_is_listed_or_mentioned(package):
    module = importlib.import_module("tinygrad_edu" + package)
    exported = {name for name, value in vars(module).items() if not inspect.ismodule(value)}
    covered = LISTED[module.__name__] | set(re.findall(r"`(\w+)`", PAGE))
    # A function with the name of its own file, such as F.linear, is listed from that file.
    covered |= {name for name in exported if name in LISTED[f"{module.__name__}.{name}"]}
    assert {name for name in exported - covered if not name.startswith("_")} == set()


@pytest.mark.parametrize("path", sorted(LISTED))
def test_every_listed_name_exists(path):
    assert LISTED[path] - set(dir(pkgutil.resolve_name(path))) == set()
