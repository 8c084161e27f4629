"""Tools for testing ops and models: Hypothesis strategies for tensors, and checks that use them."""

# mypy: implicit-reexport

from .closeness import assert_close
from .properties import check_gradients
from .strategies import (
    broadcastable_pairs,
    invertible_matrices,
    matmul_pairs,
    positive_definite_matrices,
    shapes,
    tensors,
)
