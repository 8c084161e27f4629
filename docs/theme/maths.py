"""Turn each formula into MathML as the site is built. Browsers show that with no script."""

import html
import re

from latex2mathml.converter import convert

# What the arithmatex extension makes of $...$ and $$...$$.
FORMULA = re.compile(r'<(span|div) class="arithmatex">\\[(\[](.*?)\\[)\]]</\1>', re.DOTALL)


def rendered(formula):
    tag, latex = formula.groups()
    mathml = convert(html.unescape(latex), display="block" if tag == "div" else "inline")
    return f'<{tag} class="arithmatex">{mathml}</{tag}>'


def on_page_content(content, **_):
    return FORMULA.sub(rendered, content)
