"""`save` and `load`: safetensors files, which hold numbers and text, and never code.

The tensors are the file's entries. Whatever is around them is described by one JSON value in the
file's metadata. docs/guides/checkpoints.md gives the format, which later releases must still open.
"""

import math
import os
import stat
from collections import Counter, OrderedDict
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from .engine import InputError, wrap
from .nn.parameter import Parameter
from .tensors import Tensor, dtypes
from .tensors.base import new

File = str | os.PathLike[str] | IO[bytes]

VERSION = 1
LARGEST_HEADER = 100_000_000  # safetensors opens no file with a longer one
# A subclass is saved as the first of these that it is an instance of.
MAPPINGS = {"OrderedDict": OrderedDict, "Counter": Counter, "dict": dict}
COLLECTIONS = {"Size": dtypes.Size, "tuple": tuple, "list": list, "set": set}
TENSORS = {"Parameter": Parameter, "Tensor": Tensor}
FROM_TEXT = {
    "float": float,
    "bytes": bytes.fromhex,
    "dtype": dtypes.dtype_of,
    "device": dtypes.device,
}


def save(obj: Any, f: File) -> None:
    """Save a tensor, a state dict, or lists and dicts of those with numbers and text.

    If saving to a path fails, the file that was there is left whole.

    >>> import io
    >>> file = io.BytesIO()
    >>> tg.save({"epoch": 3, "w": tg.ones(2)}, file)
    >>> tg.load(io.BytesIO(file.getvalue()))
    {'epoch': 3, 'w': tensor([1., 1.])}
    """
    import json

    import safetensors.numpy

    if not (isinstance(f, str | os.PathLike) or hasattr(f, "write")):
        raise TypeError(f"Call save(obj, path) with a path or a file, not a {type(f).__name__}.")
    packer = Packer()
    try:
        structure = json.dumps(packer.pack(obj, ()), separators=(",", ":"))
    except RecursionError:
        raise InputError("Cannot save a list or dict that contains itself.") from None
    metadata = {"tinygrad_edu.version": str(VERSION), "tinygrad_edu.structure": structure}
    data = safetensors.numpy.save(packer.arrays, metadata | {"format": "pt"})
    if header_length(data) > LARGEST_HEADER:
        raise InputError("Cannot save over 100 MB of Python values. Put long lists in tensors.")
    if isinstance(f, str | os.PathLike):
        write_atomically(f, data)
    else:
        f.write(data)


def load(
    f: File, map_location: Any = None, *, weights_only: bool | None = None, mmap: bool | None = None
) -> Any:
    """What `save` saved, or a dict of the tensors in any other safetensors file.

    It never runs code, whatever `weights_only` says, and always reads into the CPU's memory.
    """
    if isinstance(map_location, str | dtypes.device):
        dtypes.check_device(map_location)
    if isinstance(f, str | os.PathLike):
        with open(f, "rb") as file:
            return load(file)
    import json

    import safetensors.numpy

    data, name = f.read(), getattr(f, "name", "The file")
    try:
        arrays = safetensors.numpy.load(data)
    except KeyError as error:  # NumPy has no bfloat16 or float8
        raise InputError(f"{name} holds {error} numbers. Save them after .float().") from None
    except safetensors.SafetensorError as error:
        raise InputError(f"{name} {what_is_wrong(data, error)}") from None
    metadata = json.loads(data[8 : 8 + header_length(data)]).get("__metadata__") or {}
    version = metadata.get("tinygrad_edu.version")
    if version is None:
        return {key: own(arrays[key]) for key in sorted(arrays)}
    if version != str(VERSION):
        raise InputError(
            f"{name} has format version {version}, which is newer than this release's {VERSION}. "
            "Upgrade tinygrad_edu to open it."
        )
    try:
        return unpack(json.loads(metadata["tinygrad_edu.structure"]), arrays, {})
    except (LookupError, TypeError, ValueError, RecursionError) as error:
        raise InputError(f"{name} is damaged ({error!r}). Use an earlier checkpoint.") from None


def own(array: NDArray[Any]) -> Tensor:
    dtypes.dtype_of(array.dtype)  # refuses complex numbers
    return new(array)


def header_length(data: bytes) -> int:
    return int.from_bytes(data[:8], "little")


def what_is_wrong(data: bytes, error: Exception) -> str:
    if data[8:9] != b"{" and data.startswith((b"PK\x03\x04", b"\x80")):
        return (
            "is a pickle or a zip archive, such as PyTorch's torch.save writes. Opening one can "
            "run code, so tinygrad_edu does not. Convert it where PyTorch is installed: "
            'safetensors.torch.save_file(torch.load(path), "weights.safetensors").'
        )
    return (
        f"is truncated, damaged or not a checkpoint ({error}). Copy or save it again, or use an "
        "earlier one. To read from an open file, first seek(0)."
    )


class Packer:
    """Splits a value into named arrays and a description, in which `[kind, ...]` is an object."""

    def __init__(self) -> None:
        self.arrays: dict[str, NDArray[Any]] = {}
        self.first_at: dict[Any, str] = {}  # for a block of memory, the first entry that holds it
        self.described: dict[Tensor, str] = {}

    def pack(self, value: Any, path: tuple[Any, ...]) -> Any:
        if isinstance(value, Tensor):
            return self.pack_tensor(value, path)
        if type(value) in (np.ndarray, np.memmap) or isinstance(value, np.number | np.bool_):
            if value.dtype.newbyteorder("=") not in dtypes.dtype.known:
                raise TypeError(f"Cannot save the {value.dtype} at {list(path)}. Use its tolist().")
            return ["ndarray" if isinstance(value, np.ndarray) else "scalar", self.add(value, path)]
        if isinstance(value, float) and not math.isfinite(value):
            return ["float", str(value)]
        if value is None or isinstance(value, int | float | str):
            return value
        if isinstance(value, bytes):
            return ["bytes", value.hex()]
        if isinstance(value, dtypes.dtype):
            return ["dtype", value.name]
        if isinstance(value, dtypes.device):
            return ["device", str(value)]
        if kind := kind_of(value, MAPPINGS):
            pairs = value.items()
            return [kind, *([self.pack(x, (*path, key)) for x in (key, v)] for key, v in pairs)]
        if kind := kind_of(value, COLLECTIONS):
            return [kind, *(self.pack(item, (*path, index)) for index, item in enumerate(value))]
        what = f"the {type(value).__name__}" + (f" at {list(path)}" if path else "")
        if hasattr(value, "state_dict"):
            raise TypeError(
                f"Cannot save {what} whole, because that would store code. Save its state_dict(). "
                "To restore it, build it again and call its load_state_dict(load(path))."
            )
        raise TypeError(
            f"Cannot save {what}. A checkpoint holds tensors, arrays, numbers and text, in lists, "
            "tuples and dicts. Convert it to those, as with str(x) or vars(x)."
        )

    def pack_tensor(self, tensor: Tensor, path: tuple[Any, ...]) -> list[Any]:
        array = tensor._array
        name = self.add(array, path)  # even if it is tied, since other readers look for each key
        if tensor in self.described:
            return ["same", self.described[tensor]]
        self.described[tensor] = name
        place = (tensor._memory, array.ctypes.data, array.shape, array.strides, array.dtype)
        first = self.first_at.setdefault(place, name)
        return [kind_of(tensor, TENSORS), name, tensor.requires_grad, first]

    def add(self, array: Any, path: tuple[Any, ...]) -> str:
        name = ".".join(map(str, path)) if path else "tensor"
        while name in self.arrays or name == "__metadata__":
            name += "~"
        self.arrays[name] = np.asarray(array, array.dtype.name, order="C")
        return name


def kind_of(value: Any, kinds: dict[str, Any]) -> str | None:
    return next((kind for kind, cls in kinds.items() if isinstance(value, cls)), None)


def unpack(description: Any, arrays: dict[str, Any], tensors: dict[str, Tensor]) -> Any:
    """The value that `Packer.pack` described. `tensors` collects those made so far."""
    if not isinstance(description, list):
        return description
    kind, *parts = description
    if kind in MAPPINGS:
        pairs = [[unpack(each, arrays, tensors) for each in pair] for pair in parts]
        return MAPPINGS[kind](dict(pairs))
    if kind in COLLECTIONS:
        return COLLECTIONS[kind]([unpack(part, arrays, tensors) for part in parts])
    if kind in TENSORS:
        name, requires_grad, first = parts
        source = own(arrays[name]) if first == name else tensors[first]
        tensors[name] = wrap(TENSORS[kind], source._array, source._memory)
        return tensors[name].requires_grad_(requires_grad)
    (text,) = parts
    if kind == "same":
        return tensors[text]
    if kind in ("ndarray", "scalar"):
        return arrays[text] if kind == "ndarray" else arrays[text][()]
    return FROM_TEXT[kind](text)


def write_atomically(path: str | os.PathLike[str], data: bytes) -> None:
    """Write a new file beside the old one, and let it take that one's name once it is whole."""
    if os.path.exists(path) and not (os.path.isfile(path) and os.access(path, os.W_OK)):
        with open(path, "wb") as file:  # a pipe takes it; a folder or a read-only file refuses
            file.write(data)
        return
    target = os.path.realpath(path)  # a symbolic link goes on pointing at the checkpoint
    folder = os.path.dirname(target)
    if not os.path.isdir(folder):
        raise FileNotFoundError(f"Cannot save {path}: the folder {folder} does not exist.")
    draft = os.path.join(folder, f".checkpoint-{os.urandom(8).hex()}.tmp")
    replacing = os.path.exists(target)
    mode = stat.S_IMODE(os.stat(target).st_mode) if replacing else 0o666
    try:
        with open(draft, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        if replacing:
            os.chmod(draft, mode)  # with the bits that the umask took away
        os.replace(draft, target)
    finally:
        if os.path.exists(draft):
            os.remove(draft)
