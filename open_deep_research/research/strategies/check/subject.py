"""The text that is checked. The run's log keeps it, so a resume or replay needs neither the file nor standard input."""

from dataclasses import asdict, dataclass
from functools import cached_property

from open_deep_research.core.addresses import canonical
from open_deep_research.core.errors import SetupError
from open_deep_research.core.evidence import Source
from open_deep_research.retrieval.terms import plain_words
from open_deep_research.runs.span import Span

_WORDS_IN_A_SHINGLE = 4
_SHARED_BY_A_COPY = 0.75


@dataclass(frozen=True)
class Subject:
    text: str
    """As Markdown."""
    url: str
    """Its address, against which relative links are resolved. For a text with no file, that of the current folder."""
    notes: list[str]
    """The converter's caveats."""

    def is_at(self, url: str) -> bool:
        return canonical(url.partition("#")[0]) == canonical(self.url.partition("#")[0])

    def is_copied_in(self, source: Source) -> bool:
        """Tell whether a source is this text under another name or in another format."""
        theirs = _shingles(source.text)
        return len(self._shingles & theirs) >= _SHARED_BY_A_COPY * max(len(self._shingles), len(theirs), 1)

    @cached_property
    def _shingles(self) -> set[tuple[str, ...]]:
        return _shingles(self.text)


def recorded_subject(run: Span, given: Subject | None = None) -> Subject:
    """Log the run's text if it is given, and return the logged one."""

    def look() -> dict[str, object]:
        if given is None:
            raise SetupError("The run stopped before it had stored its text: check the text again")
        return asdict(given)

    return Subject(**run.observe("subject", None, look))  # type: ignore[arg-type]


def _shingles(text: str) -> set[tuple[str, ...]]:
    words = plain_words(text).split()
    return set(zip(*(words[start:] for start in range(_WORDS_IN_A_SHINGLE)), strict=False))
