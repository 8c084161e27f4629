"""Prepare docstrings for the API reference: fence their examples, and link the names in them."""

import inspect
import pkgutil
import re
from pathlib import Path

import griffe

PACKAGE = "tinygrad_edu"
EXAMPLE = re.compile(r"(^>>> .*(?:\n.+)*)", re.MULTILINE)
BLOCK = re.compile(r"^::: (\S+)\n(?: .*\n)*? +members: \[([^]]*)\]", re.MULTILINE)
CODE = re.compile(r"(NumPy's )?`([^`]+)`")
NAME_OR_CALL = re.compile(r"@?([\w.]+)(?:\([^`]*\))?")
SHORT_FORMS = {"tg": PACKAGE, "F": f"{PACKAGE}.nn.functional", "": f"{PACKAGE}.Tensor"}
# Where to look for a name that is not beside the docstring.
PLACES = ("Tensor", "nn", "nn.Module", "nn.functional", "autograd", "optim", "utils.data")
ELSEWHERE = [f"{PACKAGE}.{place}" for place in PLACES]
# Alone, these mostly mean an argument or an attribute. `tg.max` and `backward()` do get a link.
PLAIN_WORDS = re.compile("apply|backward|data|dim|dtype|forward|grad|max|min|seed|sign|size|to")
HIDDEN = re.compile("_.*|extra_repr|get_lr")  # as the filters in mkdocs.yml


def entries(page):
    """The anchor of each entry on the page, under every dotted name that leads to it."""
    anchors = {}
    for path, members in BLOCK.findall(page):
        parent = pkgutil.resolve_name(path)
        if not inspect.ismodule(parent):
            anchors[path] = path
        for name in re.findall(r"\w+", members):
            anchor, value = f"{path}.{name}", getattr(parent, name)
            anchors[anchor] = anchor
            if path.endswith(f".{name}"):  # F.linear is listed from the file of the same name
                anchors[path] = anchor
            for method, member in vars(value).items() if inspect.isclass(value) else ():
                if inspect.isfunction(member) and member.__doc__ and not HIDDEN.fullmatch(method):
                    anchors[f"{anchor}.{method}"] = f"{anchor}.{method}"
                    anchors[f"{value.__module__}.{name}.{method}"] = f"{anchor}.{method}"
    return anchors


def linked(text, path, arguments, anchors):
    """The text of the docstring at `path`, with a link for each name that has an entry.

    A name means the nearest thing that has it, as in Python: first an argument, which gets no
    link, then a method of the same class, then a name in the packages around it.
    """
    parts = path.split(".")
    scopes = [".".join(parts[:end]) for end in range(len(parts), 0, -1)] + ELSEWHERE

    def link(code):
        match = NAME_OR_CALL.fullmatch(code[2])
        if code[1] or not match or PLAIN_WORDS.fullmatch(code[2]):
            return code[0]
        if match[1] in arguments and not code[2].endswith("()"):
            return code[0]
        first, dot, rest = match[1].partition(".")
        if dot and first in SHORT_FORMS:
            candidates = [f"{SHORT_FORMS[first]}.{rest}"]
        else:
            candidates = [f"{scope}.{match[1]}" for scope in scopes]
        anchor = next((anchors[name] for name in candidates if name in anchors), None)
        return f"[{code[0]}][{anchor}]" if anchor and match[1] != parts[-1] else code[0]

    return CODE.sub(link, text)


def arguments_of(obj):
    """The arguments of a function, or of a class's constructor, with those that it passes on."""
    functions = [base.__init__ for base in obj.__mro__] if inspect.isclass(obj) else [obj]
    signatures = map(inspect.signature, filter(inspect.isfunction, functions))
    return {name for signature in signatures for name in signature.parameters}


class Docstrings(griffe.Extension):
    def __init__(self):
        self.anchors = entries((Path(__file__).parents[1] / "api.md").read_text(encoding="utf-8"))

    def on_instance(self, *, obj, node, **_):
        if obj.is_module:  # it would be repeated over each topic that draws on the module
            obj.docstring = None
        elif obj.docstring:
            pieces = EXAMPLE.split(obj.docstring.value)
            arguments = arguments_of(node.obj)
            pieces[::2] = [linked(text, obj.path, arguments, self.anchors) for text in pieces[::2]]
            # Markdown would take >>> for three nested quotations.
            pieces[1::2] = [f"```pycon\n{example}\n```" for example in pieces[1::2]]
            obj.docstring.value = "".join(pieces)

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
        # A function made by another function may have no name in that module to point to.
        child = next(child for child in node.children if child.name == alias.name)
        if inspect.isfunction(child.obj) and alias.target_path.startswith(f"{PACKAGE}."):
            try:
                pkgutil.resolve_name(alias.target_path)
            except (AttributeError, ValueError):
                agent.inspect(child)
