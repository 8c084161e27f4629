"""The maths, in NumPy only: each forward function, with its gradient rules right below it.

The lessons need `matmul` (matrices.py), `add` and `square` (arithmetic.py), `sigmoid`
(activations.py) and `log` (elementary.py). traced.py lets the same rules run at higher order.
"""

from .activations import *
from .arithmetic import *
from .elementary import *
from .indexing import *
from .losses import *
from .matrices import *
from .reductions import *
from .selection import *
from .shapes import *
