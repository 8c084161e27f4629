import json
from pathlib import Path

import numpy as np

from . import deserialize

KINDS = {"F": "float", "I": "int", "U": "uint"}
DTYPES = {f"{k}{bits}": f"{kind}{bits}" for k, kind in KINDS.items() for bits in (8, 16, 32, 64)}
DTYPES["BOOL"] = "bool"
CODES = {name: code for code, name in DTYPES.items()}


def save(tensor_dict, metadata=None):
    header, body = {"__metadata__": metadata} if metadata else {}, bytearray()
    # The widest numbers go first, so that each array starts at a multiple of its item size.
    for name, array in sorted(tensor_dict.items(), key=lambda item: -item[1].itemsize):
        span = [len(body), len(body) + array.nbytes]
        header[name] = {
            "dtype": CODES[array.dtype.name],
            "shape": array.shape,
            "data_offsets": span,
        }
        body += array.tobytes()
    text = json.dumps(header, separators=(",", ":")).encode()
    text += b" " * (-len(text) % 8)
    return len(text).to_bytes(8, "little") + text + body


def load(data):
    return {
        name: np.frombuffer(entry["data"], DTYPES[entry["dtype"]]).reshape(entry["shape"])
        for name, entry in deserialize(data)
    }


def save_file(tensor_dict, filename, metadata=None):
    Path(filename).write_bytes(save(tensor_dict, metadata))
