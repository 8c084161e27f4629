"""`Tensor` and the functions on it, with PyTorch's names and meanings, built from `ops`.

base.py holds a tensor's state, and tensor.py lists its methods, which are in functions/ by topic.
writing.py is the one path for in-place changes, and gradients.py has `backward()`.
"""

from .tensor import Tensor
