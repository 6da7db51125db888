"""Reads queries, and rewrites one for a service that cannot take it as it is."""

import json
import re
from contextlib import suppress

from open_deep_research.retrieval.terms import STOP_WORDS

_QUOTES = '"“”„«»'
_TERM = re.compile(rf"(?:[{_QUOTES}][^{_QUOTES}]*[{_QUOTES}]|\S)+")
_OPERATOR = re.compile(
    r"\(?-?(?:site|filetype|ext|(?:all)?in(?:title|url|text)|before|after|lang|related):\S"
    rf"|-(?:[^\W\d]|[{_QUOTES}])",
    re.IGNORECASE,
)
_CONNECTIVES = ("OR", "AND", "|")
_SITE = re.compile(r"(?<![^\s(])(-?)site:([^\s/)]+)", re.IGNORECASE)
_DOCUMENT = re.compile(r"""(?<!\S)doc: ?(?:"([^"]+)"|'([^']+)'|(\S+))""", re.IGNORECASE)
_SCHOLAR = re.compile(r"\s*scholar:\s*", re.IGNORECASE)


def split_queries(text: str) -> list[str]:
    """Split by lines, or by the items of a JSON list. A `scholar:` that stands alone covers those after it."""
    with suppress(ValueError, RecursionError):
        items = json.loads(text, strict=False)
        if isinstance(items, list) and all(isinstance(item, str) for item in items):
            text = "\n".join(items)
    queries, prefix = [], ""
    for line in filter(None, (" ".join(line.split()) for line in text.splitlines())):
        if _SCHOLAR.fullmatch(line):
            prefix = "scholar: "
        else:
            queries.append(line if _SCHOLAR.match(line) else prefix + line)
    return list(dict.fromkeys(queries))


def scholarly(query: str) -> str | None:
    """Return what follows a `scholar:` prefix."""
    return query[prefix.end() :] if (prefix := _SCHOLAR.match(query)) else None


def split_documents(query: str) -> tuple[str, list[str]]:
    """Return a query without its `doc:NAME` operators, and the names."""
    names = ["".join(groups).rstrip(",") for groups in _DOCUMENT.findall(query)]
    return " ".join(_DOCUMENT.sub(" ", query).split()), names


def sites(query: str, *, excluded: bool = False) -> list[str]:
    """Return the hosts that `site:` asks for, or that `-site:` rules out."""
    return [host for minus, host in _SITE.findall(query) if bool(minus) == excluded]


def without_operators(query: str) -> str:
    return " ".join(term for term in _TERM.findall(query) if not _OPERATOR.match(term) and term not in _CONNECTIVES)


def keywords_of(query: str) -> list[str]:
    """List words and quoted phrases, free of any syntax, for a service that wants all of them in a result."""
    terms = []
    for term in _TERM.findall(without_operators(query)):
        words = re.sub(r"""[\s?*~^!:;,|&\\/()\[\]{}<>=]+""", " ", _bare(term)).split()
        words = [word for word in (word.strip(".-") for word in words) if word]
        terms += [f'"{" ".join(words)}"'] if term[0] in _QUOTES and words else words
    return [term for term in terms if term.lower() not in STOP_WORDS or (term.isupper() and term[1:])] or terms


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
    """Remove quotes and operators. What an operator asked for becomes a word; what it excluded is dropped."""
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
    """Cut a long phrase, or text that is written without spaces. An ordinary word is not split."""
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
