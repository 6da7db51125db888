"""One BibTeX entry for each source."""

import re
import unicodedata
from urllib.parse import quote

from open_deep_research.core.organisations import is_organisation
from open_deep_research.core.result import Result
from open_deep_research.core.text import digest
from open_deep_research.exports.compose import Work, works
from open_deep_research.exports.folders import without_folders

_SCHEME = re.compile(r"[a-z][a-z0-9+.-]+:")
# BibTeX counts braces even after a backslash, so they go by name.
_TEX = str.maketrans(
    {sign: "\\" + sign for sign in "#$%&_"}
    | {
        "\\": r"\textbackslash{}",
        "{": r"\textbraceleft{}",
        "}": r"\textbraceright{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
    }
)


def as_bibtex(result: Result) -> str:
    return "\n".join(map(_entry, works(without_folders(result).citations)))


def _entry(work: Work) -> str:
    letters = unicodedata.normalize("NFKD", work.title).encode("ascii", "ignore").decode().lower()
    # The same source keeps its key in every report, so files can be merged.
    key = "-".join([*re.findall("[a-z0-9]{3,20}", letters)[:2], digest(work.address, work.archived, work.accessed)[:6]])
    places = "; ".join(dict.fromkeys(filter(None, work.locators.values())))
    notes = [work.accessed and f"Accessed {work.accessed}", work.archived and f"Archived {work.archived}", places]
    is_address = _SCHEME.match(work.address)
    fields = {
        "title": f"{{{(work.title or work.address).translate(_TEX)}}}",
        "author": " and ".join(map(_author, filter(None, work.author.split("; ")))),
        "year": work.date[:4].translate(_TEX),
        "doi": quote(work.doi, safe="/:()[]<>;+#"),
        "url": quote(work.address, safe="%/:?#[]@!$&'()*+,;=~") if is_address else "",
        "howpublished": "" if is_address else work.address.translate(_TEX),
        "urldate": work.accessed.translate(_TEX),
        "note": ". ".join(filter(None, notes)).translate(_TEX),
        "annote": work.code.translate(_TEX),
    }
    lines = "".join(f"  {name} = {{{value}}},\n" for name, value in fields.items() if value)
    return f"% Cited as {''.join(f'[{number}]' for number in work.locators)}\n@misc{{{key},\n{lines}}}\n"


def _author(name: str) -> str:
    """Write one author. Braces keep BibTeX from taking an organisation's last word for a surname."""
    if name == "et al.":
        return "others"
    is_whole = is_organisation(name) or name.count(",") > 1 or " and " in name.lower() or len(name.split()) > 4
    return f"{{{name.translate(_TEX)}}}" if is_whole else name.translate(_TEX)
