"""`Tensor` and the functions on it, with PyTorch's names and meanings, built from `ops`.

base.py holds a tensor's state, and tensor.py lists its methods, which are the functions of the
topic files (pointwise.py, reductions.py, shapes.py, ...). writing.py is the one path for in-place
changes, and gradients.py connects `backward()` to the engine.
"""

from .tensor import Tensor
