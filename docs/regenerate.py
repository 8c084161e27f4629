"""Make the docs' pictures, notebook and starter file: `python docs/regenerate.py`."""

import subprocess
import sys
from pathlib import Path

DOCS = Path(__file__).parent

if __name__ == "__main__":
    # The notebook comes later, because it holds copies of the pictures.
    for script in [
        *sorted(DOCS.glob("pictures/make_*.py")),
        *sorted(DOCS.glob("lessons/make_*.py")),
    ]:
        print(script.relative_to(DOCS), flush=True)
        subprocess.run([sys.executable, script], check=True, stdout=subprocess.DEVNULL)
