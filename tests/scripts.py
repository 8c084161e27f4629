"""Run a script as its reader would: in a process of its own, from an empty folder."""

import os
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[1]


def run_script(script, folder, *arguments):
    """What the script prints. It must end well, and without a MistakeWarning."""
    result = subprocess.run(
        [sys.executable, str(script), *arguments],
        cwd=folder,
        env=os.environ | {"PYTHONUTF8": "1"},
        capture_output=True,
        encoding="utf-8",
    )
    assert result.returncode == 0, result.stdout + result.stderr
    assert "MistakeWarning" not in result.stderr, result.stderr
    return result.stdout
