"""The maths, in NumPy only: each forward function, with its gradient rules right below it.

The lessons need `matmul` (matrices.py), `add` and `square` (arithmetic.py), `sigmoid`
(activations.py) and `log` (elementary.py). traced.py lets the same rules run at higher order.
"""

import numpy

from .activations import *
from .arithmetic import *
from .elementary import *
from .indexing import *
from .losses import *
from .matrices import *
from .reductions import *
from .selection import *
from .shapes import *

# glibc hands freed memory back to the system, and each training step then pays for fresh pages.
# Once it has freed one large block it keeps up to twice that much. This one is never touched.
numpy.empty(30 * 2**20, numpy.uint8)
