"""One HTML file on which to step through both passes. page.html holds its style and script."""

from html import escape
from importlib import resources
from string import Template

from ..engine import Array, Node
from .drawing import draw, places
from .steps import Step, Story
from .text import grid


def page(story: Story) -> str:
    place = places(story)
    steps = [section(step, "forward", place) for step in story.forward]
    steps += [section(step, "backward", place) for step in story.backward]
    template = resources.files(__package__).joinpath("page.html").read_text(encoding="utf-8")
    return Template(template).substitute(
        name=escape(story.names[story.graph.root]),
        notes=escape(" ".join(story.notes)),
        drawing=draw(story, numbers=False),
        steps="\n".join(steps),
    )


def section(step: Step, direction: str, place: dict[Node, int]) -> str:
    origins = " ".join(map(str, {place[origin] for origin in step.origins}))
    return (
        f'<section hidden data-pass="{direction}" data-place="{place[step.node]}" '
        f'data-origins="{origins}"><h1>{escape(step.formula)}</h1>'
        f"<p>{'<br>'.join(map(escape, step.remarks))}</p>"
        f'<div class="numbers"><div class="operands">{figures(step.operands)}</div>'
        f'<div class="results">{figures(step.results)}</div></div></section>'
    )


def figures(arrays: dict[str, Array | None]) -> str:
    tables = {name: "\n".join(grid(array)) for name, array in arrays.items() if array is not None}
    return "".join(
        f"<figure><figcaption>{escape(name)}</figcaption><pre>{table}</pre></figure>"
        for name, table in tables.items()
    )
