"""The annotations serve a user's program, under a user's settings and not this project's."""

import os
import subprocess
import sys

from tests.scripts import ROOT, run_script

PROGRAM = ROOT / "tests/typed_program.py"


def test_the_typed_program_runs(tmp_path):
    printed = run_script(PROGRAM, tmp_path)
    assert printed.startswith("resumes: True\naccuracy: 1.0\ngradcheck: True\ninputs: 5\n")
    assert "∂L/∂model.height = " in printed


def test_strict_mypy_accepts_the_program_and_finds_mistakes(tmp_path):
    mistakes = ["tg.sigmoyd(x)", "x.sum(dimension=0)", "Classifier()(x)", "x.grad.zero_()"]
    source = PROGRAM.read_text(encoding="utf-8") + "x = tg.ones(2)\n"
    (tmp_path / "program.py").write_text(source + "\n".join(mistakes), encoding="utf-8")
    # As for any installed package, mypy reads the library and reports nothing inside it.
    options = ["--strict", "--config-file=", "--follow-imports=silent"]
    result = subprocess.run(
        [sys.executable, "-m", "mypy", *options, "program.py"],
        cwd=tmp_path,
        env=os.environ | {"MYPYPATH": str(ROOT), "PYTHONUTF8": "1"},
        capture_output=True,
        encoding="utf-8",
    )
    errors = [int(line.split(":")[1]) for line in result.stdout.splitlines() if ": error:" in line]
    first = source.count("\n") + 1
    assert errors == list(range(first, first + len(mistakes))), result.stdout + result.stderr
