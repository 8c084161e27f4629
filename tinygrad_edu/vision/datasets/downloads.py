"""Fetching and unpacking files, so that a file under its final name is always whole."""

import shutil
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ..extras import need


def fetch(mirrors: Sequence[str], files: Sequence[Sequence[str]], folder: Path) -> None:
    """Get each (name, MD5 checksum) from the first mirror that has it whole, unless it is here."""
    pooch = need("pooch")
    need("tqdm")
    for done, (name, checksum) in enumerate(files):
        failures = ""
        for url in (mirror + name for mirror in mirrors):
            try:
                pooch.retrieve(url, f"md5:{checksum}", name, folder, progressbar=True)
                break
            except (OSError, ValueError) as error:  # the second is for a wrong checksum
                failures += f"\n  {url}: {error}"
        else:
            lacking = ", ".join(each[0] for each in files[done:])
            raise RuntimeError(
                f"{name} could not be downloaded. Get {lacking} in some other way, to put in "
                f"{folder.absolute()}, and run this again. These were tried:{failures}"
            )


def unpack(source: Any, path: Path) -> None:
    with tempfile.TemporaryDirectory(prefix=".unpacking-", dir=path.parent) as scratch:
        with (draft := Path(scratch, path.name)).open("wb") as file:
            shutil.copyfileobj(source, file)
        draft.replace(path)
