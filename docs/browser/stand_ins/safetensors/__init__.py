"""As much of safetensors as `tg.save`, `tg.load` and the guide to checkpoints use.

A file is the header's length in eight bytes, the header in JSON, and then the arrays' bytes.
"""

import json
from contextlib import nullcontext
from pathlib import Path
from types import SimpleNamespace


class SafetensorError(Exception):
    pass


def split(data):
    """The entries, the metadata, and the bytes of the arrays."""
    end = 8 + int.from_bytes(data[:8], "little")
    try:
        entries = json.loads(data[8:end])
        metadata = entries.pop("__metadata__", None)
        size = max((entry["data_offsets"][1] for entry in entries.values()), default=0)
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        raise SafetensorError("invalid header") from error
    if end + size != len(data):
        raise SafetensorError("the header does not match the file's length")
    return entries, metadata, data[end:]


def safe_open(filename, framework):
    from .numpy import load

    if framework not in ("np", "numpy"):
        raise SafetensorError('In the browser, safe_open reads only for "numpy". Use tg.load.')
    data = Path(filename).read_bytes()
    arrays, metadata = load(data), split(data)[1]
    methods = {"keys": lambda: sorted(arrays), "metadata": lambda: metadata}
    return nullcontext(SimpleNamespace(get_tensor=arrays.__getitem__, **methods))
