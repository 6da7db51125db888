"""Write formulas as TeX between dollar signs."""

import re

from selectolax.lexbor import LexborHTMLParser, LexborNode

# Renderers put a formula in the page twice, once for eyes and once for machines. These elements hold both.
_RENDERED = ".mwe-math-element, .katex, mjx-container"
_STYLE_WRAPPER = re.compile(r"\{\\(?:display|text)style (.*)\}", re.DOTALL)
_LAYOUTS = {
    "msup": "{}^{}",
    "msub": "{}_{}",
    "msubsup": "{}_{}^{}",
    "mover": "{}^{}",
    "munder": "{}_{}",
    "munderover": "{}_{}^{}",
}
_SEPARATORS = {"mtable": r" \\ ", "mtr": " & ", "mfenced": ", "}
_WRAPPERS = {"msqrt": (r"\sqrt{", "}"), "mtable": (r"\begin{matrix}", r"\end{matrix}"), "mfenced": ("(", ")")}
_INVISIBLE_OPERATORS = re.compile("[\u2061-\u2064]")
_DEEPEST = 40


def spell_out_formulas(tree: LexborHTMLParser) -> None:
    for wrapper in tree.css(_RENDERED):
        if math := wrapper.css_first("math"):
            _replace(wrapper, _tex(math))
        elif image := wrapper.css_first("img[alt]"):
            _replace(wrapper, image.attributes["alt"] or "")
    for node in tree.css('math, script[type^="math/tex"]'):
        _replace(node, _tex(node) if node.tag == "math" else node.text())


def _replace(node: LexborNode, tex: str) -> None:
    tex = tex.strip()
    if wrapped := _STYLE_WRAPPER.fullmatch(tex):
        tex = wrapped[1].strip()
    node.replace_with(f"${tex}$" if tex else "")


def _tex(math: LexborNode) -> str:
    source = math.css_first('annotation[encoding*="tex" i]')
    return source.text() if source else math.attributes.get("alttext") or _from_mathml(math, 0)


def _from_mathml(node: LexborNode, depth: int) -> str:
    tag = node.tag or ""
    children = [child for child in node.iter() if child.is_element_node and "annotation" not in (child.tag or "")]
    if not children or depth > _DEEPEST:
        text = _INVISIBLE_OPERATORS.sub("", node.text().strip())
        return f" {text} " if len(text) > 1 and tag != "mn" else text
    parts = [_from_mathml(child, depth + 1) for child in children]
    if tag == "mfrac" and len(parts) == 2:
        return rf"\frac{{{parts[0]}}}{{{parts[1]}}}"
    if tag == "mroot" and len(parts) == 2:
        return rf"\sqrt[{parts[1]}]{{{parts[0]}}}"
    if tag in _LAYOUTS and len(parts) == _LAYOUTS[tag].count("{}"):
        return _LAYOUTS[tag].format(*(part if len(part) == 1 else f"{{{part.strip()}}}" for part in parts))
    opening, closing = _WRAPPERS.get(tag, ("", ""))
    return opening + _SEPARATORS.get(tag, "").join(parts) + closing
