"""Turns text into search terms. Passages and queries go through the same steps, so that they match."""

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
_IDENTIFIER = re.compile(r"_|::|[a-z]\.[a-z]{2}")
_QUALIFIER = re.compile(r" \(|, | [-–—|] ")
_MAX_QUERY_CHARACTERS = 2000
_MAX_TERMS = 64
_KEYWORD_LETTERS = 6

STOP_WORDS = frozenset(
    """a about also an and any are as at be been being both but by can could did do does for from had has have he her
    him his how i if in into is it its many much of on or s she should so than that the their them then there these
    they this those to was we were what when where which while who whom whose why will with would you
    das dem den der des ein eine einem einen einer ist sind und von wann welche welcher welches wer wie wird wo wurde
    zu""".split()  # noqa: SIM905
)


def fold(text: str) -> str:
    """Remove the differences of case, accent and character width."""
    if text.isascii():
        return text.lower()
    bare = _ACCENT.sub("", unicodedata.normalize("NFKD", text))
    return unicodedata.normalize("NFC", bare).casefold().encode(errors="replace").decode()


def indexable(markdown: str) -> str:
    """Prepare Markdown for the full-text index."""
    text = without_links(markdown) if "](" in markdown else markdown
    # A tokenizer drops symbols, which would leave one letter of `%G`, `C++` or `C#`.
    if "%" in text:
        text = _DIRECTIVE.sub(lambda match: f" percent{ord(match[1])} {match[1]}", text)
    if "++" in text or "#" in text:
        text = _SUFFIXED_LETTER.sub(lambda match: "sharp " if match[0] == "#" else "plusplus ", text)
    text = fold(text)
    return text if text.isascii() else _UNSPACED_RUN.sub(_bigrams, text)


def query_terms(query: str) -> list[str]:
    """List a query's words, and its compounds such as `os.eventfd` as phrases. No term holds FTS5 syntax."""
    terms, identifiers = [], []
    for compound in _COMPOUND.findall(indexable(query[:_MAX_QUERY_CHARACTERS])):
        parts = _WORD.findall(compound)
        terms += [" ".join(parts), *parts]
        if _IDENTIFIER.search(compound):
            identifiers.append(" ".join(parts))
    content_terms = [term for term in terms if term not in STOP_WORDS]
    # An identifier counts twice, so that it outweighs its parts.
    return [*dict.fromkeys(content_terms or terms), *dict.fromkeys(identifiers)][:_MAX_TERMS]


def stems(text: str) -> set[str]:
    """Return the words that carry meaning, without their inflections. Use it to ask if texts speak of one thing."""
    return {_stem(word) for word in _WORD.findall(indexable(text)) if word not in STOP_WORDS}


def keywords(text: str) -> set[str]:
    """Return the first letters of each stem. Use it to score relevance, never to tell things apart.

    It matches "director" with "directed", but also "Mauritius" with "Mauritania".
    """
    return {stem[:_KEYWORD_LETTERS] if stem.isalpha() else stem for stem in stems(text)}


def plain_words(text: str) -> str:
    """Join the folded words with a space on each side, so that `in` finds whole words."""
    return f" {' '.join(_WORD.findall(fold(without_links(text))))} "


def subject_of(title: str) -> str:
    """Strip a title's qualifier: "Mercury (planet)" and "Mercury - Encyclopedia" give "Mercury"."""
    return _QUALIFIER.split(title[:200], maxsplit=1)[0].strip()


def name_key(name: str) -> str:
    """Fold a whole name into one token."""
    return "".join(word for word in plain_words(name).split() if word not in STOP_WORDS)


def name_keys(text: str) -> set[str]:
    """Return the key of each capitalised word and each short run of words, to look up among documents' titles."""
    words = [word for word in _WORD.findall(text[:_MAX_QUERY_CHARACTERS]) if word.lower() not in STOP_WORDS]
    keys = [name_key(word) for word in words]
    runs = {"".join(keys[at : at + length]) for length in range(2, 8) for at in range(len(keys) - length + 1)}
    return (runs | {key for key, word in zip(keys, words, strict=True) if not word[0].islower()}) - {""}


def is_unspaced(term: str) -> bool:
    """Tell whether a term is in a script that puts no spaces between words."""
    return bool(_UNSPACED_RUN.fullmatch(term))


def _bigrams(run: re.Match[str]) -> str:
    """Split unspaced text into overlapping bigrams. Each character starts one, so a prefix search finds it."""
    return f" {' '.join(run[0][i : i + 2] for i in range(len(run[0])))} "


def _stem(word: str) -> str:
    if not word.isalpha():
        return word
    for ending in ("ing", "ed", "es", "s", "e"):
        if word.endswith(ending) and len(word) - len(ending) >= 3:
            return word[: -len(ending)]
    return word
