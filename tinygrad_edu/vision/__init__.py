"""Pictures, with torchvision's names: `datasets`, `transforms`, grids in `utils`, files in `io`."""

# mypy: implicit-reexport
from . import datasets, io, transforms, utils
