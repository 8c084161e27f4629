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


PACKAGES = """. .autograd .distributions .func .nn .nn.functional .optim .testing .utils.data
    .vision.datasets .vision.transforms""".split()  # noqa: SIM905
# A single file has no list of exports. What it defines is listed, unless it is named here.
HELPERS = {
    "linalg": "completed linalg_eigh linalg_lstsq linalg_qr linalg_slogdet linalg_svd lower_of "
    "matrices never_vectors repeats results sign_of_determinant system tolerance",
    "vision.io": "open_picture",
    "vision.transforms.functional": "fractions height_and_width sources spread told",
    "vision.utils": "stretch",
}


@pytest.mark.parametrize("package", PACKAGES)
def test_every_exported_name_is_listed_or_mentioned(package):
    module = importlib.import_module("tinygrad_edu" + package.rstrip("."))
    exported = {name for name, value in vars(module).items() if not inspect.ismodule(value)}
    exported -= {"TYPE_CHECKING"}
    covered = LISTED[module.__name__] | set(re.findall(r"`(\w+)`", PAGE))
    # A function with the name of its own file, such as F.linear, is listed from that file.
    covered |= {name for name in exported if name in LISTED[f"{module.__name__}.{name}"]}
    assert {name for name in exported - covered if not name.startswith("_")} == set()


@pytest.mark.parametrize("file", HELPERS)
def test_every_function_of_a_public_file_is_listed(file):
    module = importlib.import_module(f"tinygrad_edu.{file}")
    defined = {
        name
        for name, value in vars(module).items()
        if getattr(value, "__module__", None) == module.__name__ and not name.startswith("_")
    }
    assert defined - LISTED[module.__name__] == set(HELPERS[file].split())


@pytest.mark.parametrize("path", sorted(LISTED))
def test_every_listed_name_exists(path):
    assert LISTED[path] - set(dir(pkgutil.resolve_name(path))) == set()
