"""CIFAR-10. Its files are pickles, which are read here without running anything that they name."""

# ruff: noqa: RUF012
import hashlib
import io
import itertools
import pickle
import pickletools
import tarfile
from pathlib import Path
from typing import Any

import numpy as np

import tinygrad_edu as tg

from ...utils.data.collate import AT_ONCE
from ..extras import need
from .base import StandardDataset, batch_from, transformed
from .downloads import fetch, unpack


class Call:
    """Stands for whatever a pickle wants called, and only keeps what it is given."""

    def __init__(self, *given: Any) -> None:
        self.given = given

    def __setstate__(self, state: Any) -> None:
        self.given = state


class Reader(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        if module.split(".")[0] not in ("numpy", "_codecs"):
            raise ValueError(f"it asks to run {module}.{name}")
        return Call


def pixels_in(array: Call) -> Any:
    """NumPy pickles an array as its version, shape, dtype, order and bytes."""
    _, shape, _, column_major, data = array.given
    data = data.given[0] if isinstance(data, Call) else data
    data = data.encode("latin1") if isinstance(data, str) else data
    return np.frombuffer(data, np.uint8).reshape(shape, order="F" if column_major else "C")


def read_pickle(path: Path, key: str) -> tuple[list[Any], Any]:
    """The list under this key and, if it is of labels, a picture for each."""
    content = path.read_bytes()
    try:
        # Listing the instructions tests each promised length, which loading would take on trust.
        for instruction, argument, _ in pickletools.genops(content):
            if instruction.name.endswith("PUT") and int(argument or 0) > len(content):
                raise ValueError("it promises more objects than it holds")
        entries = Reader(io.BytesIO(content), encoding="latin1").load()
        items = list(entries[key])
        if key != "labels":
            return items, None
        return items, pixels_in(entries["data"]).reshape(len(items), 3, 32, 32)
    except Exception as error:  # a damaged pickle can raise nearly anything
        raise tg.InputError(f"{path} is damaged: {error!r}. download=True replaces it.") from None


class CIFAR10(StandardDataset):
    """Colour pictures of 32×32 pixels in ten classes: 50,000 to train on and 10,000 to test on.

    An example is a Pillow picture and its label. `data` is an array of all the pictures, of shape
    (count, height, width, 3), and `targets` is a list.
    """

    base_folder = "cifar-10-batches-py"
    url = "https://www.cs.toronto.edu/~kriz/cifar-10-python.tar.gz"
    tgz_md5 = "c58f30108f718f92721af3b95e74349a"
    train_list = [
        ["data_batch_1", "c99cafc152244af753f735de768cd75f"],
        ["data_batch_2", "d4bba439e000b95fd0a9bffe97cbabec"],
        ["data_batch_3", "54ebc095f3ab1f0389bbae665268c751"],
        ["data_batch_4", "634d18415352ddfa80567beed471001a"],
        ["data_batch_5", "482c414d41f54cd18b22e5b47cb7c3cb"],
    ]
    test_list = [["test_batch", "40351d587109b95175f43aff81a1287e"]]
    meta = {
        "filename": "batches.meta",
        "key": "label_names",
        "md5": "5ff9c542aee3614f3951f8cda6e48888",
    }

    def _load_data(self) -> tuple[Any, Any]:
        folder = Path(self.root, self.base_folder)
        files = self.train_list if self.train else self.test_list
        for name, checksum in [*files, meta_file(self)]:
            if not (folder / name).exists():
                raise RuntimeError(
                    f"Dataset not found: there is no {folder.absolute() / name}. Pass "
                    f"download=True, or unpack {self.url} in {folder.absolute().parent}."
                )
            if not intact(folder / name, checksum):
                raise tg.InputError(
                    f"{folder / name} is damaged: its checksum is not the published one. "
                    "download=True replaces it."
                )
        labels, pictures = zip(*(read_pickle(folder / name, "labels") for name, _ in files))
        self.classes, _ = read_pickle(folder / self.meta["filename"], self.meta["key"])
        self.class_to_idx = {name: label for label, name in enumerate(self.classes)}
        return np.concatenate(pictures).transpose(0, 2, 3, 1), [*itertools.chain(*labels)]

    def download(self) -> None:
        """Fetch and unpack the archive, if any of its files is missing or damaged."""
        folder, files = Path(self.root, self.base_folder), [*self.train_list, *self.test_list]
        wanted = [name for name, md5 in [*files, meta_file(self)] if not intact(folder / name, md5)]
        if wanted:
            mirror, _, archive = self.url.rpartition("/")
            fetch([mirror + "/"], [(archive, self.tgz_md5)], Path(self.root))
            folder.mkdir(exist_ok=True)
            with tarfile.open(Path(self.root, archive)) as tar:
                for member in tar:  # never to a path that the archive chooses
                    name = member.name.removeprefix(self.base_folder + "/")
                    if name in wanted and (source := tar.extractfile(member)):
                        unpack(source, folder / name)

    def __getitem__(self, index: Any) -> tuple[Any, Any]:
        return transformed(self, need("PIL.Image").fromarray(self.data[index]), self.targets[index])


def meta_file(dataset: CIFAR10) -> list[str]:
    return [dataset.meta["filename"], dataset.meta["md5"]]


def intact(path: Path, checksum: str | None) -> bool:
    """Whether the file is there, with this checksum. A subclass for other files may give None."""
    return path.exists() and checksum in (None, hashlib.md5(path.read_bytes()).hexdigest())


def at_once(dataset: CIFAR10, rows: Any) -> Any:
    if not (isinstance(dataset.data, np.ndarray) and dataset.data.shape[3:] == (3,)):
        return None
    return batch_from(dataset, dataset.data[rows], [dataset.targets[row] for row in rows.tolist()])


AT_ONCE[CIFAR10.__getitem__] = at_once
