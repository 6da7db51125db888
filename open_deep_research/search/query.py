"""Rewrites a query for a service that cannot take it as it is."""

import re

_QUOTES = '"“”„«»'
_TERM = re.compile(rf"(?:[{_QUOTES}][^{_QUOTES}]*[{_QUOTES}]|\S)+")
_OPERATOR = re.compile(
    r"\(?-?(?:site|filetype|ext|(?:all)?in(?:title|url|text)|before|after|lang|related):\S"
    rf"|-(?:[^\W\d]|[{_QUOTES}])",
    re.IGNORECASE,
)
_CONNECTIVES = ("OR", "AND", "|")


def shorten(query: str, max_chars: int, max_words: int) -> str:
    """Fit the limits by dropping plain words from the end. Operators are kept first, then quoted phrases."""
    if len(query) <= max_chars and len(query.split()) <= max_words:
        return query
    terms = _TERM.findall(query)
    ranks = [_rank(terms, index) for index in range(len(terms))]
    # Operators alone find nothing useful, so they leave a quarter of the room to what is searched for.
    reserve = (max_chars // 4, max_words // 4) if any(ranks) else (0, 0)
    kept: dict[int, str] = {}
    chars, words = max_chars + 1, max_words
    for index in sorted(range(len(terms)), key=ranks.__getitem__):
        term = terms[index]
        spare_chars, spare_words = (0, 0) if ranks[index] else reserve
        fits = len(term) < chars - spare_chars and len(term.split()) <= words - spare_words
        if not fits and not ranks[index]:
            continue
        kept[index] = term if fits else _cut(term, chars - 1, words)
        if not fits:
            break
        chars, words = chars - len(term) - 1, words - len(term.split())
    return _join([kept[index] for index in sorted(kept) if kept[index]]) or _cut(query, max_chars, max_words)


def unquoted(query: str) -> str:
    """Loosen exact phrases. Quotes that belong to an operator stay, since it would change its meaning."""
    return " ".join(filter(None, (term if _OPERATOR.match(term) else _bare(term) for term in _TERM.findall(query))))


def plain_words(query: str) -> str:
    """No quotes and no operators. What an operator asked for becomes a word; what it excluded is dropped."""
    words = []
    for term in _TERM.findall(query):
        if _OPERATOR.match(term):
            term = "" if term.lstrip("(").startswith("-") else term.partition(":")[2].rstrip(")")
        if term not in _CONNECTIVES:
            words += _bare(term).split()
    return " ".join(words)


def _rank(terms: list[str], index: int) -> int:
    term = terms[index]
    if term in _CONNECTIVES and 0 < index < len(terms) - 1:
        return max(_rank([terms[index - 1]], 0), _rank([terms[index + 1]], 0))
    return 0 if _OPERATOR.match(term) else 1 if term[0] in _QUOTES else 2


def _cut(term: str, chars: int, words: int) -> str:
    """The start of a long phrase, or of text that is written without spaces. An ordinary word is not split."""
    if len(term) < 30 or chars <= 0:
        return ""
    text = " ".join(_bare(term).split()[:words])
    return text if len(text) <= chars else text[: chars + 1].rsplit(" ", 1)[0][:chars]


def _bare(term: str) -> str:
    return " ".join(re.sub(f"[{_QUOTES}]", " ", term).split())


def _join(terms: list[str]) -> str:
    """Leave out an OR that has lost the term on one of its sides."""
    joined: list[str] = []
    for term in terms:
        if term not in _CONNECTIVES or (joined and joined[-1] not in _CONNECTIVES):
            joined.append(term)
    return " ".join(joined[:-1] if joined and joined[-1] in _CONNECTIVES else joined)
