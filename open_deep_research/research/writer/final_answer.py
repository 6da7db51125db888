"""Takes the bare answer out of a writer's reply, however that is dressed."""

import re
from dataclasses import dataclass

from open_deep_research.citations.own_marks import without_closing_markers

_MARKER = re.compile(
    r"[#*_` ]{0,12}FINAL[ _]ANSWER[*_ ]*[:：](?:[*_]+(?=\s))?|^[#* ]{0,12}FINAL ANSWER[* ]*$",
    re.IGNORECASE | re.MULTILINE,
)
_AFTERWORD = "Source|Reference|Citation|Explanation|Note|Caveat|Confidence|Reasoning|Calculation"
_ANSWER_END = re.compile(
    rf"\n\n|\n(?=[*_ (]*(?:{_AFTERWORD})s?[*_]*:)"
    r"|(?<![,;]) (?=\((?:source:? |see |from )?(?:\[[^\[\]]*\]\(|<)?https?://\S{1,2000}\)\.?$)",
    re.IGNORECASE,
)
_WRAPPED = re.compile(
    r"(?:\*\*)?([^*]+)\*\*\.?|```\w*\n([^`]+)```|`?([^`]+)`+\.?|<answer>(.+)</answer>"
    r"|\${0,2}\\boxed\{(.+)\}\${0,2}\.?|\\text\{([^{}]+)\}",
    re.DOTALL,
)
_MOST_WRAPPINGS = 6
_NO_ANSWER = re.compile(r"(?:I am |I was )?(?:unable to determine|cannot be determined)\b", re.IGNORECASE)
_REFUSAL = re.compile(r"(?:I['’]m |I am )?(?:sorry,? (?:but )?I|I) (?:can['’]?t|cannot|won['’]t) (?:help|assist)", re.I)


@dataclass(frozen=True)
class Draft:
    """What the writer gave. The explanation has labels. `searches` come in place of an answer."""

    explanation: str = ""
    answer: str = ""
    searches: tuple[str, ...] = ()
    is_attributed: bool = False
    """Whether the host found the labels, because the model gave none."""


def parse_draft(reply: str) -> Draft:
    if is_refusal(reply):
        return Draft()
    return Draft(*split_reply(reply))


def split_reply(reply: str) -> tuple[str, str]:
    """Return the explanation and the answer. A reply without the marker is all answer."""
    *before, after = _MARKER.split(reply)
    if not before:
        return "", reply.strip()
    answer, *rest = _ANSWER_END.split(after.strip(), maxsplit=1)
    explanation = re.sub(r"(?:^|\n)```\w*\Z", "", text) if (text := " ".join(before).strip()).count("```") % 2 else text
    return f"{explanation.strip()}\n\n{''.join(rest)}".strip(), bare(answer)


def bare(answer: str) -> str:
    answer = without_closing_markers(answer.strip())
    for _ in range(_MOST_WRAPPINGS):
        if not (wrapped := _WRAPPED.fullmatch(answer)):
            break
        answer = without_closing_markers(wrapped[wrapped.lastindex or 0].strip())
    return answer


def has_marker(reply: str) -> bool:
    return bool(_MARKER.search(reply))


def says_no_answer(answer: str) -> bool:
    return bool(_NO_ANSWER.match(answer))


def is_refusal(reply: str) -> bool:
    return not has_marker(reply) and bool(_REFUSAL.match(reply.strip()))
