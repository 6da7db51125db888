"""Write timed text, from a speech model or from captions, as a document."""

from collections.abc import Iterable

from open_deep_research.core.evidence import Document
from open_deep_research.documents.outline import Outline

# A line ends with the first sentence that passes the shorter time, so that a phrase can be found and quoted whole.
_SHORTEST_LINE, _LONGEST_LINE = 10, 30
_SENTENCE_ENDS = tuple(".?!。？！")


def timestamp(seconds: float) -> str:
    minutes, second = divmod(max(int(seconds), 0), 60)
    hours, minute = divmod(minutes, 60)
    return f"{hours}:{minute:02}:{second:02}" if hours else f"{minute:02}:{second:02}"


def transcript(
    stretches: Iterable[tuple[float, str]], *, preface: str = "", title: str = "", notes: tuple[str, ...] = ()
) -> Document:
    lines: list[tuple[float, list[str]]] = []
    for start, said in stretches:
        if not (words := said.split()):
            continue
        ends_sentence = lines and lines[-1][1][-1].endswith(_SENTENCE_ENDS)
        if lines and start - lines[-1][0] < (_SHORTEST_LINE if ends_sentence else _LONGEST_LINE):
            lines[-1][1].extend(words)
        else:
            lines.append((start, words))
    outline = Outline(list(notes))
    outline.add(preface)
    for start, words in lines:
        outline.add(f"[{timestamp(start)}] {' '.join(words)}", timestamp(start), f"t={int(start)}")
    return outline.document(title)
