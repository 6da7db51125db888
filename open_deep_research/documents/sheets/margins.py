"""Read the header and footer of a printed sheet, which often give its units or say that it is a draft."""

import re

# Excel's codes: a literal "&", a font, a colour, a size, or one letter for a field, a style or a position.
_CODE = re.compile(r'&(?:&|"[^"]*"|K[0-9A-Fa-f]{2}[-+0-9A-Fa-f]{4}|\d+|[A-Za-z](?:[-+]\d+)?)')
PAGE_NUMBER = "\0"
_COUNTS_PAGES = re.compile(r"[- ]*(?:[^\W\d]+\.? ?)?\0(?: ?(?:/|[^\W\d]+) ?\0)?[- ]*")


def margin_text(sections: list[str]) -> str:
    """Join the left, centre and right sections. One that only counts pages, as in "Page 1 of 9", is left out."""
    kept = (
        text for text in sections if any(map(str.isalnum, text)) and not _COUNTS_PAGES.fullmatch(" ".join(text.split()))
    )
    return "; ".join(filter(None, (" ".join(text.replace(PAGE_NUMBER, "#").split()) for text in kept)))


def without_codes(coded: str) -> str:
    """Return the words of a header or footer in Excel's notation."""
    replacements = {"&&": "&", "&P": PAGE_NUMBER, "&N": PAGE_NUMBER, "&L": "\1", "&C": "\1", "&R": "\1"}
    return margin_text(_CODE.sub(lambda code: replacements.get(code[0][:2].upper(), ""), coded).split("\1"))
