"""Convert Office equations to TeX."""

from xml.etree.ElementTree import Element

from open_deep_research.documents.xml_tree import attribute

_LAYOUTS = {
    "f": (r"\frac{{{}}}{{{}}}", "num", "den"),
    "sSup": ("{}^{{{}}}", "e", "sup"),
    "sSub": ("{}_{{{}}}", "e", "sub"),
    "sSubSup": ("{}_{{{}}}^{{{}}}", "e", "sub", "sup"),
    "sPre": ("{{}}_{{{}}}^{{{}}}{}", "sub", "sup", "e"),
    "limLow": ("{}_{{{}}}", "e", "lim"),
    "limUpp": ("{}^{{{}}}", "e", "lim"),
    "func": ("{} {}", "fName", "e"),
    "bar": (r"\overline{{{}}}", "e"),
}
_OPERATORS = {"∑": r"\sum", "∏": r"\prod", "∫": r"\int", "∬": r"\iint", "∮": r"\oint", "⋃": r"\bigcup", "⋂": r"\bigcap"}
_ACCENTS = {
    "\u0302": "hat",
    "\u0303": "tilde",
    "\u0304": "bar",
    "\u0305": "bar",
    "\u0307": "dot",
    "\u0308": "ddot",
    "\u20d7": "vec",
}


def equation(math: Element) -> str:
    tex = _tex(math).strip()
    return f"${tex}$" if tex else ""


def _tex(node: Element | None) -> str:
    if node is None or node.tag.endswith("Pr") or node.tag == "del":
        return ""
    tag = node.tag

    def part(name: str) -> str:
        return _tex(node.find(name))

    def setting(name: str, default: str) -> str:
        return attribute(node, f"{tag}Pr/{name}", ":val", default)

    if tag == "t":
        return node.text or ""
    if tag == "f" and setting("type", "") == "noBar":
        return rf"{{{part('num')} \atop {part('den')}}}"
    if tag in _LAYOUTS:
        layout, *names = _LAYOUTS[tag]
        return layout.format(*map(part, names))
    if tag == "rad":
        return rf"\sqrt{f'[{degree}]' if (degree := part('deg')) else ''}{{{part('e')}}}"
    if tag == "nary":
        sign = setting("chr", "∫")
        limits = "".join(f"{mark}{{{limit}}}" for mark, limit in (("_", part("sub")), ("^", part("sup"))) if limit)
        return f"{_OPERATORS.get(sign, sign)}{limits} {part('e')}"
    if tag == "acc":
        accent = setting("chr", "\u0302")
        return rf"\{_ACCENTS[accent]}{{{part('e')}}}" if accent in _ACCENTS else part("e") + accent
    if tag == "d":
        opening, closing = (
            f"\\{sign}" if sign in ("{", "}") else sign for sign in (setting("begChr", "("), setting("endChr", ")"))
        )
        return opening + setting("sepChr", "|").join(map(_tex, node.findall("e"))) + closing
    if tag == "m":
        rows = (" & ".join(map(_tex, row.findall("e"))) for row in node.findall("mr"))
        return r"\begin{matrix}" + r" \\ ".join(rows) + r"\end{matrix}"
    if tag == "eqArr":
        return r" \\ ".join(map(_tex, node.findall("e")))
    return "".join(map(_tex, node))
