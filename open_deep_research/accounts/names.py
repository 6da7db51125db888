"""The rules for the names and labels that people type."""

import unicodedata

from open_deep_research.core.errors import SetupError

LONGEST_NAME = 100


def checked_name(text: str, what: str) -> str:
    """Return the text with its spacing tidied, or raise SetupError if it is empty, too long or not printable."""
    name = " ".join(unicodedata.normalize("NFC", text).split())
    if not 0 < len(name) <= LONGEST_NAME or name != printable(name):
        raise SetupError(f"{what} needs 1 to {LONGEST_NAME} printable characters")
    return name


def checked_label(text: str) -> str:
    return checked_name(text, "A label") if text.strip() else ""


def printable(text: str) -> str:
    # Persian and Indic names, and emoji, need the two joiners.
    return "".join(character for character in text if character.isprintable() or character in "\u200c\u200d")


def name_key(name: str) -> str:
    """Return the form in which two names count as the same."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())
