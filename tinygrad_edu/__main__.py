"""usage: python -m tinygrad_edu script.py [arguments]

Run a PyTorch script as it is, with `torch` meaning tinygrad_edu.
"""

import os
import sys
from types import ModuleType

from .compat.standing_in import stand_in_for_torch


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
        from_script = error.__traceback__ and error.__traceback__.tb_next  # without this frame
        sys.excepthook(type(error), error.with_traceback(from_script), from_script)
        return 130 if isinstance(error, KeyboardInterrupt) else 1
    return 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
