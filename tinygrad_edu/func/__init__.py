"""Functions that turn a function into its derivative, or run it on a batch. They nest to any order.

>>> tg.func.grad(tg.func.grad(lambda x: x**3))(tg.tensor(2.0))
tensor(12.)

Arguments and results are tensors, or tuples, lists and dicts of them. No `.grad` changes. `argnums`
picks the argument or arguments to differentiate by. With `has_aux`, the function returns a pair,
whose second part is passed through.
"""

# mypy: implicit-reexport

from .batching import vmap
from .derivatives import grad, grad_and_value, hessian, jacrev, jvp, vjp
from .modules import functional_call
