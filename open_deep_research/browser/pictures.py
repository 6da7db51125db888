"""Work out which picture a model means by a label, a link or a name that it was shown.

This only spells an address out. Whether it may be opened is for the opener to say, as with any other.
"""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from urllib.parse import unquote, urljoin

from open_deep_research.browser.opener import Opener
from open_deep_research.core.errors import FetchError
from open_deep_research.core.evidence import DESCRIPTION_TITLE, LINK, Passage, Source
from open_deep_research.core.pictures import PICTURE_MARKER
from open_deep_research.core.text import clip

_MOST_LISTED = 6


def address_of(opener: Opener, reference: str) -> str:
    """Return the whole address, or the reference itself if no view has shown it. Raises FetchError if it is unclear."""
    from open_deep_research.documents.still import split_place

    if link := LINK.fullmatch(reference):
        reference = _target(link[0])
    reference = reference.removeprefix("<").removesuffix(">")
    file, place = split_place(reference)
    if "://" in file or (opener.work_folder and opener.work_folder.holds(file)):
        return reference
    place, shown = f"#{place}" if place else "", opener.evidence.shown
    if passage := opener.evidence.passage(file):
        found = [passage.source.url + place] if place else _pictures_in(passage) or [_place_of(passage)]
    else:
        sources = dict.fromkeys(passage.source for passage in shown)
        found = list(_linked(shown, reference)) or [each.url + place for each in sources if _is_named(each, file)]
    first, *others = list(dict.fromkeys(found)) or [reference]
    if others:
        listed = " ".join(f"<{address}>" for address in [first, *others][:_MOST_LISTED])
        raise FetchError(f"{clip(reference, 100)} could be any of {len(others) + 1}, so give one address: {listed}")
    return first


def _pictures_in(passage: Passage) -> list[str]:
    links = (link[0] for link in LINK.finditer(passage.text))
    targets = (_target(link) for link in links if link.startswith("!") or PICTURE_MARKER.fullmatch(link))
    return [_joined(passage.source, target) for target in targets]


def _place_of(passage: Passage) -> str:
    """Return the address of the page or the moment at which a passage lies."""
    source = passage.source
    pages = [(at, name) for name, at in source.document.anchors.items() if name.startswith("page=")]
    if earlier := [page for page in pages if page[0] <= passage.start]:
        return f"{source.url}#{max(earlier)[1]}"
    is_time = passage.locator.replace(":", "").isdecimal() and ":" in passage.locator
    return f"{source.url}#t={passage.locator}" if is_time and "#" not in source.url else source.url


def _linked(shown: Iterable[Passage], reference: str) -> Iterator[str]:
    """Find the links that a view shortened to `reference`, or that end in that file name."""
    for passage in shown:
        for link in LINK.finditer(passage.text):
            address = _joined(passage.source, _target(link[0]))
            if address == _joined(passage.source, reference) or (link[0][0] == "!" and _name(address) == reference):
                yield address


def _is_named(source: Source, name: str) -> bool:
    if not name or source.title.startswith(DESCRIPTION_TITLE):
        return False
    return name == source.title or unquote(source.url).endswith(f"/{unquote(name).removeprefix('./')}")


def _target(link: str) -> str:
    return link.partition("](")[2][:-1]


def _name(address: str) -> str:
    return unquote(address.partition("?")[0].rpartition("/")[2])


def _joined(source: Source, target: str) -> str:
    with suppress(ValueError):
        return urljoin(source.url, target)
    return target
