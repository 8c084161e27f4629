"""Making `import torch` give this library. Only the runner and `%load_ext` ask for that."""

import copyreg
import importlib
import importlib.util
import operator
import pkgutil
import re
import sys
from collections.abc import Callable
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

from ..nn.parameter import Parameter
from ..tensors import Tensor
from ..tensors.dtypes import Size, dtype
from .missing import lacks

PYTORCH_VERSION = "2.13.0"  # the release that the parity tests compare with
BUILT_ON_PYTORCH = ("torchvision", "torchaudio", "torchtext")


def comparison(compare: Callable[[Any, Any], bool]) -> Any:
    def release(version: Any) -> list[int]:
        numbers = re.findall(r"\d+", str(version).partition("+")[0])
        return [*map(int, numbers), 0, 0, 0][:3]

    return lambda self, other: compare(release(self), release(other))


class Version(str):
    """Text that compares by its numbers, as `torch.__version__` does: 2.13 comes after 2.9."""

    __lt__, __le__ = comparison(operator.lt), comparison(operator.le)
    __gt__, __ge__ = comparison(operator.gt), comparison(operator.ge)


class Aliases:
    """An import hook that answers `torch.x.y` with the very module `tinygrad_edu.x.y`.

    Without it, Python would run each file again under the new name, and make a second `Module`.
    """

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        if name in BUILT_ON_PYTORCH:
            problem = (
                f"tinygrad_edu lacks {name}, which needs the real PyTorch. Load the data with "
                "NumPy or scikit-learn (such as load_digits), and put it in a TensorDataset."
            )
        elif not name.startswith("torch."):
            return None
        else:
            ours = name.replace("torch.nn.modules", "torch.nn").replace("torch", "tinygrad_edu", 1)
            if importlib.util.find_spec(ours):
                return ModuleSpec(name, self, loader_state=ours)  # type: ignore[arg-type]
            problem = lacks(name)
        if sys._getframe(2).f_code is importlib.util.find_spec.__code__:
            return None  # the caller only asks whether it is there, and expects no exception
        raise ModuleNotFoundError(problem, name=name)

    def create_module(self, spec: ModuleSpec) -> None:
        """Let Python make a blank module, which `exec_module` then replaces."""

    def exec_module(self, blank: ModuleType) -> None:
        assert blank.__spec__ is not None
        sys.modules[blank.__name__] = importlib.import_module(blank.__spec__.loader_state)

    def find_distributions(self, context: Any) -> list[Any]:
        """Answer `importlib.metadata.version("torch")`, with which many notebooks begin."""
        if context.name != "torch":
            return []
        from importlib.metadata import Distribution

        files = {"METADATA": f"Name: torch\nVersion: {sys.modules['torch'].__version__}\n"}
        methods = {"read_text": files.get, "locate_file": str}
        return [type("StandIn", (Distribution,), methods)()]


class Exported:
    """Unpickles as the class at a path such as "tinygrad_edu:Tensor"."""

    def __init__(self, path: str) -> None:
        self.path = path

    def __reduce__(self) -> tuple[Any, ...]:
        return pkgutil.resolve_name, (self.path,)


def rename_classes() -> None:
    """Make `type(x)` print as `torch.Tensor`, while pickles still open without the runner."""

    def reduce_tensor(tensor: Tensor) -> tuple[Any, ...]:
        rebuild, (cls, *arguments), attributes = tensor.__reduce__()
        return rebuild, (exported[cls], *arguments), attributes

    exported = {
        cls: Exported(f"{cls.__module__}:{cls.__name__}") for cls in (Tensor, Parameter, Size)
    }
    copyreg.pickle(Tensor, reduce_tensor)
    copyreg.pickle(Parameter, reduce_tensor)
    copyreg.pickle(Size, lambda size: (operator.call, (exported[Size], tuple(size))))
    Tensor.__module__ = Size.__module__ = dtype.__module__ = "torch"
    Parameter.__module__ = "torch.nn.parameter"


def stand_in_for_torch() -> None:
    library: Any = sys.modules["tinygrad_edu"]
    if sys.modules.get("torch") is library:
        return
    if sys.modules.get("torch") is not None:
        raise RuntimeError(
            "The real torch is already imported, and the two cannot be mixed. Restart the "
            "kernel, and run %load_ext tinygrad_edu first."
        )
    library.__version__ = Version(f"{PYTORCH_VERSION}+tinygrad.edu.{library.__version__}")
    rename_classes()
    sys.modules["torch"] = library
    sys.meta_path.insert(0, Aliases())
