"""Make every picture in the docs, and the lessons' notebook: `python docs/regenerate.py`."""

import subprocess
import sys
from pathlib import Path

DOCS = Path(__file__).parent

if __name__ == "__main__":
    # The notebook goes last, because it holds copies of the pictures.
    for script in [*sorted(DOCS.glob("pictures/make_*.py")), DOCS / "lessons/make_notebook.py"]:
        print(script.relative_to(DOCS), flush=True)
        subprocess.run([sys.executable, script], check=True, stdout=subprocess.DEVNULL)
