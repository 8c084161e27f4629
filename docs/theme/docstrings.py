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

    def on_class_members(self, *, cls, **_):
        # A default is in the signature already, and would bring along the docstring of int or str.
        for name, member in list(cls.members.items()):
            if not member.is_alias and member.is_attribute and "property" not in member.labels:
                cls.del_member(name)
        # Most layers take just an input, or an input and a target, which is not worth an entry.
        forward = cls.members.get("forward")
        if forward and not forward.is_alias and not forward.docstring:
            names = {parameter.name for parameter in forward.parameters}
            if names <= {"self", "input", "target"}:
                cls.del_member("forward")

    def on_alias_instance(self, *, alias, node, agent, **_):
        # A method made by a function in another module has no name there to point to.
        if "<locals>" in alias.target_path:
            agent.inspect(next(child for child in node.children if child.name == alias.name))
