"""Writing a file so that it is either whole or as it was."""

import contextlib
import io
import os
import re
import stat
import sys
from typing import IO

DRAFT = re.compile(r"\.checkpoint-[0-9a-f]{16}\.tmp")
CROWDED: set[str] = set()  # folders that are too large to search at every save


def write_all(file: IO[bytes], data: bytes) -> None:
    """An unbuffered file may take only a part at a time, and say so by the count alone."""
    rest: bytes | memoryview = data
    while rest:
        written = file.write(rest)
        if written is None and not isinstance(file, io.RawIOBase):
            return  # a home-made file, which does not count
        if not written:
            raise OSError(f"The file took only {len(data) - len(rest)} of {len(data)} bytes.")
        rest = memoryview(rest)[written:]


def write_atomically(path: str | os.PathLike[str], data: bytes) -> None:
    """Write a draft beside the old file, and let it take that one's name once it is whole."""
    if os.path.exists(path) and not (os.path.isfile(path) and os.access(path, os.W_OK)):
        with open(path, "wb") as file:  # a pipe takes it; a folder or a read-only file refuses
            file.write(data)
        return
    target = os.path.realpath(path)  # a symbolic link goes on pointing at the checkpoint
    folder = os.path.dirname(target)
    if not os.path.isdir(folder):
        raise FileNotFoundError(f"Cannot save {path}: the folder {folder} does not exist.")
    clear_drafts(folder)
    replacing = os.path.exists(target)
    mode = stat.S_IMODE(os.stat(target).st_mode) if replacing else 0o666
    for _ in range(10):
        draft = os.path.join(folder, f".checkpoint-{os.urandom(8).hex()}.tmp")
        try:
            with open(draft, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
                with contextlib.suppress(OSError):  # where there are no locks, nobody clears drafts
                    lock(file)
                file.write(data)
                file.flush()
                os.fsync(file.fileno())
            # A draft is unlocked for an instant at each end. If it was cleared then, write another.
            with contextlib.suppress(FileNotFoundError):
                if replacing:
                    os.chmod(draft, mode)  # with the bits that the umask took away
                return os.replace(draft, target)
        finally:
            with contextlib.suppress(FileNotFoundError):
                os.remove(draft)
    raise OSError(f"Cannot save {path}: its drafts keep being removed from {folder}.")


def lock(file: IO[bytes]) -> None:
    """Hold a file until it is closed or this process dies. OSError if someone else holds it."""
    if sys.platform != "win32":  # which never removes a file that is open
        import fcntl

        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)


def clear_drafts(folder: str) -> None:
    """Remove the drafts of saves that were killed, which are those that nobody holds."""
    names = os.listdir(folder) if folder not in CROWDED and os.access(folder, os.R_OK) else []
    if len(names) > 1000:
        CROWDED.add(folder)
    for name in filter(DRAFT.fullmatch, names):
        with contextlib.suppress(OSError):
            with open(draft := os.path.join(folder, name), "r+b") as file:
                lock(file)
            os.remove(draft)
