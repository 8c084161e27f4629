"""Write my_engine.py, the starter file of lesson 5, from the blocks of that lesson."""

import re
from pathlib import Path

HERE = Path(__file__).parent
STARTER = HERE / "my_engine.py"
HEAD = '''"""Lesson 5: build the engine yourself. Fill in one stage at a time, and after each run

python check_engine.py my_engine.py
"""
'''


def sections():
    """Each heading up to the last stage's, with the Python blocks that follow it."""
    page = (HERE / "engine.md").read_text(encoding="utf-8")
    for title, text in re.findall(
        r"(?ms)^## (What you start with|Stage .*?)$(.*?)(?=^## |\Z)", page
    ):
        yield title, re.findall(r"(?s)```python\n(.*?)```", text)


def make_starter():
    (_, [given]), *stages = sections()
    parts = [f"# {title}\n\n\n{exercise}" for title, (exercise, *_) in stages]
    return "\n\n".join([f"{HEAD}\n{given}", *parts])


if __name__ == "__main__":
    STARTER.write_text(make_starter(), encoding="utf-8")
