"""usage: python -m tinygrad_edu script.py [arguments]

Run a PyTorch script as it is, with `torch` meaning tinygrad_edu.
"""

import os
import sys
from types import ModuleType, TracebackType

from .compat.standing_in import stand_in_for_torch


def without_plumbing(frames: TracebackType | None) -> TracebackType | None:
    """A traceback without the runner's frame, or those that only say that a name is missing."""
    plumbing = ("tinygrad_edu.compat.missing", "tinygrad_edu.compat.standing_in")
    first = last = frames and frames.tb_next
    while last and last.tb_next:
        if last.tb_next.tb_frame.f_globals.get("__name__") in plumbing:
            last.tb_next = None
        last = last.tb_next
    return first


def main(arguments: list[str]) -> int:
    """Do what `python script.py` does, and return the exit status."""
    if not arguments or arguments[0] in ("-h", "--help"):
        print(__doc__, end="", file=sys.stdout if arguments else sys.stderr)
        return 0 if arguments else 2
    path = os.path.abspath(arguments[0])
    try:
        with open(path, "rb") as file:
            source = file.read()
    except OSError as error:
        print(f"tinygrad_edu: cannot open {arguments[0]}: {error.strerror}", file=sys.stderr)
        return 2
    if path.endswith(".ipynb"):  # its JSON can be valid Python, which would run and do nothing
        print("tinygrad_edu: in a notebook, begin with %load_ext tinygrad_edu", file=sys.stderr)
        return 2
    stand_in_for_torch()
    sys.argv = arguments
    if not sys.flags.safe_path:
        sys.path[0] = os.path.dirname(os.path.realpath(path))
    script = sys.modules["__main__"] = ModuleType("__main__")
    script.__file__ = path
    try:
        exec(compile(source, path, "exec"), vars(script))
    except (Exception, KeyboardInterrupt) as error:
        frames = without_plumbing(error.__traceback__)
        sys.excepthook(type(error), error.with_traceback(frames), frames)
        return 130 if isinstance(error, KeyboardInterrupt) else 1
    return 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
