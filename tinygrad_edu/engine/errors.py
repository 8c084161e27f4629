"""The exception for arguments that an operation cannot work on."""


class InputError(RuntimeError, ValueError):
    """Bad shapes, dtypes or values. Code written for PyTorch or for NumPy catches it."""
