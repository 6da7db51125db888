"""How text becomes search terms. Passages and queries go through the same steps, so they meet."""

import re
import unicodedata

from open_deep_research.core.evidence import without_links

# Scripts that put no spaces between words, or glue particles to them: Thai, kana, Han, Hangul.
_UNSPACED = "\u0e01-\u0e4e\u3005\u3041-\u3096\u30a1-\u30fa\u30fc\u3400-\u9fff\uac00-\ud7af\U00020000-\U0002ffff"
_UNSPACED_RUN = re.compile(f"[{_UNSPACED}]+")
_ACCENT = re.compile("[\u0300-\u036f]")
_DIRECTIVE = re.compile(r"%([a-zA-Z])\b")
_SUFFIXED_LETTER = re.compile(r"(?:\+\+|#)(?<=\b[a-zA-Z]#)|\+\+(?<=\b[a-zA-Z]\+\+)")
_WORD = re.compile(r"[^\W_]+")
_COMPOUND = re.compile(r"[^\W_]+(?:(?:\\?_)+[^\W_]+|(?:[./,-]|::)[^\W_]+)*")
_MAX_QUERY_CHARACTERS = 2000
_MAX_TERMS = 64

STOP_WORDS = frozenset(
    """a about also an and any are as at be been being both but by can could did do does for from had has have he her
    him his how i if in into is it its many much of on or s she should so than that the their them then there these
    they this those to was we were what when where which while who whom whose why will with would you
    das dem den der des ein eine einem einen einer ist sind und von wann welche welcher welches wer wie wird wo wurde
    zu""".split()  # noqa: SIM905
)


def fold(text: str) -> str:
    """Without the differences of case, accent and width."""
    if text.isascii():
        return text.lower()
    bare = _ACCENT.sub("", unicodedata.normalize("NFKD", text))
    return unicodedata.normalize("NFC", bare).casefold().encode(errors="replace").decode()


def indexable(markdown: str) -> str:
    """The text as the full-text index is given it."""
    text = without_links(markdown) if "](" in markdown else markdown
    # A tokenizer drops symbols, which would leave one letter of `%G`, `C++` or `C#`.
    if "%" in text:
        text = _DIRECTIVE.sub(lambda match: f" percent{ord(match[1])} {match[1]}", text)
    if "++" in text or "#" in text:
        text = _SUFFIXED_LETTER.sub(lambda match: "sharp " if match[0] == "#" else "plusplus ", text)
    text = fold(text)
    return text if text.isascii() else _UNSPACED_RUN.sub(_pairs, text)


def query_terms(query: str) -> list[str]:
    """The query's words, and as phrases its compounds such as `os.eventfd`. A term holds no FTS5 syntax."""
    terms = []
    for compound in _COMPOUND.findall(indexable(query[:_MAX_QUERY_CHARACTERS])):
        parts = _WORD.findall(compound)
        terms += [" ".join(parts), *parts]
    telling = [term for term in terms if term not in STOP_WORDS]
    return list(dict.fromkeys(telling or terms))[:_MAX_TERMS]


def keywords(text: str) -> set[str]:
    """The words that carry meaning, roughly stemmed, for comparing two short texts."""
    return {_stem(word) for word in _WORD.findall(indexable(text)) if word not in STOP_WORDS}


def is_unspaced(term: str) -> bool:
    return bool(_UNSPACED_RUN.fullmatch(term))


def _pairs(run: re.Match[str]) -> str:
    """Overlapping pairs of characters stand in for words. Each character starts one, so a prefix finds it."""
    return f" {' '.join(run[0][i : i + 2] for i in range(len(run[0])))} "


def _stem(word: str) -> str:
    if not word.isalpha():
        return word
    for ending in ("ing", "ed", "es", "s", "e"):
        if word.endswith(ending) and len(word) - len(ending) >= 3:
            return word[: -len(ending)][:6]
    return word[:6]
