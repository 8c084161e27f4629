"""Turn each formula into MathML as the site is built. Browsers show that with no script."""

import html
import logging
import re

from latex2mathml.converter import convert

# What the arithmatex extension makes of $...$ and $$...$$.
FORMULA = re.compile(r'<(span|div) class="arithmatex">\\[(\[](.*?)\\[)\]]</\1>', re.DOTALL)
SIDE_BY_SIDE = re.compile(r"(?m)^(?:\\qquad)+$")
# As plain names these get no space, and "y log h" would read "ylogh".
FUNCTION = re.compile(r"<mi>(log|exp|sinh?|cosh?|tanh?)</mi>")


def rendered(formula):
    tag, latex = formula.groups()
    latex = html.unescape(latex).replace("{aligned}", "{align*}")  # the converter's name for it
    if tag == "div":  # equations side by side are kept apart, so that a phone can stack them
        mathml = "".join(convert(part, display="block") for part in SIDE_BY_SIDE.split(latex))
    else:
        mathml = convert(latex, display="inline")
    if "\\" in mathml:  # an unknown command comes out as it went in
        logging.getLogger("mkdocs.hooks.maths").warning("Cannot render the formula %s", latex)
    mathml = FUNCTION.sub(r'<mo lspace="0.17em" rspace="0.17em">\1</mo>', mathml)
    return f'<{tag} class="arithmatex">{mathml}</{tag}>'


def on_page_content(content, **_):
    return FORMULA.sub(rendered, content)
