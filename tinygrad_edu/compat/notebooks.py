"""Running a notebook's cells in IPython, without Jupyter."""

import contextlib
import json
import sys
from typing import Any

from . import load_ipython_extension


def code_cells(source: bytes) -> list[tuple[str, bool]]:
    """Each cell's code, and whether it is tagged as one that is meant to fail."""
    return [
        ("".join(cell["source"]), "raises-exception" in cell.get("metadata", {}).get("tags", []))
        for cell in json.loads(source)["cells"]
        if cell["cell_type"] == "code"
    ]


def run_notebook(source: bytes) -> int:
    """Run the cells until one fails, and return the exit status."""
    try:
        cells = code_cells(source)
    except (ValueError, LookupError, TypeError) as error:
        sys.exit(f"tinygrad_edu: {sys.argv[0]} is not a notebook in Jupyter's format 4: {error!r}")
    try:
        from IPython.core.interactiveshell import InteractiveShell
        from traitlets.config import Config
    except ModuleNotFoundError:
        sys.exit("tinygrad_edu: a notebook needs IPython. Run: pip install ipython")

    class Shell(InteractiveShell):
        def enable_gui(self, gui: Any = None) -> None:
            """`%matplotlib` asks for this, to keep windows alive at a prompt. There is none."""

        def _showtraceback(self, *args: Any) -> None:
            with contextlib.redirect_stdout(sys.stderr):
                super()._showtraceback(*args)

    config = Config(HistoryManager={"enabled": False})
    shell: Any = Shell.instance(config=config, colors="nocolor")
    load_ipython_extension(shell)
    for code, may_fail in cells:
        result = shell.run_cell(code, store_history=True)
        if isinstance(result.error_in_exec, SystemExit):
            raise result.error_in_exec
        if not (result.success or may_fail):
            return 1
    return 0
