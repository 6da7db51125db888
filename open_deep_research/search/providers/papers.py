"""What the scholarly indexes share: one way to write a paper as a hit."""

import re
from collections.abc import Iterable
from urllib.parse import quote

from open_deep_research.search.base import Hit
from open_deep_research.search.providers.replies import without_markup

ARXIV_DOI = "10.48550/arxiv."
_DOI = re.compile(r"10\.\d+(?:\.\d+)*/\S+")
_LONGEST_SNIPPET = 1000


def paper(
    *, title: str, url: str, doi: str, year: object, authors: Iterable[str], venue: str, abstract: str, open_url: str
) -> Hit:
    """Make a paper's hit. If `url` is empty, its address is that of its DOI."""
    doi = found[0].lower() if (found := _DOI.search(doi)) else ""
    names = [name for name in authors if name]
    credit = f"{names[0]} et al" if len(names) > 2 else ", ".join(names)
    parts = (credit.rstrip("."), venue.rstrip("."), abstract)
    snippet = without_markup(". ".join(filter(None, parts)))[:_LONGEST_SNIPPET]
    date = found[0] if (found := re.match(r"\d{4}", str(year))) else ""
    url = url or (f"https://doi.org/{quote(doi, safe='/():;', errors='replace')}" if doi else open_url)
    return Hit(url, without_markup(title), snippet, date, doi, open_url)
