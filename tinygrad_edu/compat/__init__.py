"""Spellings that exist only for the sake of PyTorch scripts.

standing_in.py makes `import torch` give this library, and missing.py words the error for a name
that it lacks. The names in `__all__` become part of the top-level package.
"""

# ruff: noqa: I001
# fmt: off
import sys

from ..tensors import generator
from . import norms
from .hardware import (
    accelerator, backends, compile, cuda, get_default_device, mps, set_default_device,
    set_float32_matmul_precision, set_num_threads, use_deterministic_algorithms, version, xpu,
)
from .missing import explain_missing_names, submodule
from .typed import (
    BoolTensor, ByteTensor, CharTensor, DoubleTensor, FloatTensor, HalfTensor, IntTensor,
    LongTensor, ShortTensor, finfo, iinfo,
)

__all__ = [
    "BoolTensor", "ByteTensor", "CharTensor", "DoubleTensor", "FloatTensor", "HalfTensor",
    "IntTensor", "LongTensor", "ShortTensor", "accelerator", "backends", "compile", "cuda",
    "finfo", "get_default_device", "iinfo", "linalg", "load_ipython_extension", "mps", "random",
    "set_default_device", "set_float32_matmul_precision", "set_num_threads",
    "use_deterministic_algorithms", "version", "xpu",
]
# fmt: on

linalg = submodule("linalg", norm=norms.norm, vector_norm=norms.vector_norm)
SEEDING = ("manual_seed", "seed", "initial_seed", "get_rng_state", "set_rng_state")
random = submodule("random", **{name: getattr(generator, name) for name in SEEDING})

PUBLIC = (
    "autograd autograd.functional func nn nn.functional nn.init nn.utils nn.utils.rnn optim "
    "optim.lr_scheduler utils utils.data"
)
for name in ["tinygrad_edu", *(f"tinygrad_edu.{path}" for path in PUBLIC.split())]:
    if name in sys.modules:
        explain_missing_names(sys.modules[name])


def load_ipython_extension(shell: object) -> None:
    """After `%load_ext tinygrad_edu`, `import torch` gives this library."""
    from .standing_in import stand_in_for_torch

    stand_in_for_torch()
