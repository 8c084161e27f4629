"""Prepare docstrings for the API reference."""

import re

import griffe

EXAMPLE = re.compile(r"^>>> .*(?:\n.+)*", re.MULTILINE)


class Docstrings(griffe.Extension):
    def on_instance(self, *, obj, **_):
        if obj.is_module:  # it would be repeated over each topic that draws on the module
            obj.docstring = None
        elif obj.docstring:  # Markdown would take >>> for three nested quotations
            obj.docstring.value = EXAMPLE.sub(r"```pycon\n\g<0>\n```", obj.docstring.value)
