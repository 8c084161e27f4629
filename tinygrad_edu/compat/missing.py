"""What to say about a name that PyTorch has and this library lacks."""

import sys
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any, NoReturn


def lacks(name: str) -> str:
    return (
        f"tinygrad_edu lacks {name}. If that is not a typo, it is outside the part of PyTorch "
        "that tinygrad_edu covers: write it with the ops that are here, or use PyTorch."
    )


def explain_missing_names(module: ModuleType) -> None:
    """It must stay an AttributeError, since SciPy and Matplotlib probe `torch` with `hasattr`."""

    def missing(name: str) -> NoReturn:
        path = f"{module.__name__}.{name}".replace("tinygrad_edu.", "torch.", 1)
        raise AttributeError(lacks(path), name=name, obj=module)

    vars(module).setdefault("__getattr__", missing)


def submodule(path: str, /, **members: Any) -> ModuleType:
    """Make `tinygrad_edu.<path>` importable. It is too small to deserve a file."""
    name = f"tinygrad_edu.{path}"
    module = sys.modules[name] = ModuleType(name)
    vars(module).update(members, __path__=[], __spec__=ModuleSpec(name, None, is_package=True))
    explain_missing_names(module)
    return module
