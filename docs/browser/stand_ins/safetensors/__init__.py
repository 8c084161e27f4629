"""As much of safetensors as `tg.save`, `tg.load` and the guide to checkpoints use.

A file is the header's length in eight bytes, the header in JSON, and then the arrays' bytes.
"""

import json
import math
import re
from contextlib import nullcontext
from pathlib import Path
from types import SimpleNamespace


class SafetensorError(Exception):
    pass


def read(data):
    """Each entry by name, as a dict of its dtype, its shape and its bytes; and the metadata."""
    position = start = 8 + int.from_bytes(data[:8], "little")
    try:
        entries = json.loads(data[8:start])
        metadata = entries.pop("__metadata__", None)
        for entry in sorted(entries.values(), key=lambda entry: entry["data_offsets"]):
            bits = re.fullmatch(r"BOOL|(?:BF|[FIUC])(8|16|32|64)(_E\w+)?", entry["dtype"])[1] or 8
            end = position + math.prod(entry["shape"]) * int(bits) // 8
            if entry.pop("data_offsets") != [position - start, end - start]:
                raise SafetensorError("a shape does not match its bytes")
            entry["data"], position = bytearray(data[position:end]), end
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        raise SafetensorError("invalid header") from error
    if position != len(data):
        raise SafetensorError("the header does not match the file's length")
    return entries, metadata


def deserialize(data):
    return list(read(data)[0].items())


def safe_open(filename, framework):
    from .numpy import load

    if framework not in ("np", "numpy"):
        raise SafetensorError('In the browser, safe_open reads only for "numpy". Use tg.load.')
    data = Path(filename).read_bytes()
    arrays, metadata = load(data), read(data)[1]
    methods = {"keys": lambda: sorted(arrays), "metadata": lambda: metadata}
    return nullcontext(SimpleNamespace(get_tensor=arrays.__getitem__, **methods))
