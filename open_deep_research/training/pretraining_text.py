"""Text for continued pre-training: each fact as a question in several styles, and each plan with its first action."""

import random
from collections.abc import Iterator, Sequence

from open_deep_research.training.questions import Hop, Question, Record
from open_deep_research.training.rows import Text

_CHOICES = 4
_CANDIDATES = 30


def pretraining_texts(questions: Sequence[Question], corpus: Sequence[Record], seed: int) -> Iterator[Text]:
    titles = {record.id: record.title for record in corpus}
    hops = list({(hop.document, hop.quote, hop.answer): hop for each in questions for hop in each.evidence}.values())
    chance = random.Random(seed)
    for hop in hops:
        others = chance.sample(hops, min(_CANDIDATES, len(hops)))
        yield from _as_questions(hop, titles.get(hop.document, ""), others, chance)
    yield from (Text(text=_plan(question), style="plan") for question in questions if question.evidence)


def _as_questions(hop: Hop, title: str, others: list[Hop], chance: random.Random) -> Iterator[Text]:
    """Each style gives the passage first. A researcher must learn to read facts, and not to recall them."""
    passage = f"{title}: {hop.quote}".removeprefix(": ")
    yield Text(text=f"{passage}\nQuestion: {hop.question}\nAnswer: {hop.answer}", style="open")
    if hop.answer in hop.quote:
        blanked = hop.quote.replace(hop.answer, "____")
        yield Text(text=f"{passage}\nFill the gap: {blanked}\nAnswer: {hop.answer}", style="cloze")
    alike = (each.answer for each in others if each.answer.isdigit() == hop.answer.isdigit())
    if not (wrong := [answer for answer in dict.fromkeys(alike) if answer not in f"{passage} {hop.answer}"]):
        return
    choices = [hop.answer, *wrong[: _CHOICES - 1]]
    chance.shuffle(choices)
    listed = "\n".join(f"{letter}. {choice}" for letter, choice in zip("ABCD", choices, strict=False))
    letter = "ABCD"[choices.index(hop.answer)]
    yield Text(text=f"{passage}\n{hop.question}\n{listed}\nAnswer: {letter}. {hop.answer}", style="choice")
    claimed = chance.choice([hop.answer, wrong[0]])
    verdict = "Yes." if claimed == hop.answer else f"No, it is {hop.answer}."
    yield Text(text=f"{passage}\n{hop.question} Is it {claimed}?\n{verdict}", style="check")


def _plan(question: Question) -> str:
    steps = []
    for number, hop in enumerate(question.evidence, 1):
        text = hop.question
        # A plan is made before anything is found.
        for earlier, found in enumerate(question.evidence[: number - 1], 1):
            if found.answer not in question.question:
                text = text.replace(found.answer, f"#{earlier}")
        steps.append(f"{number}. {text}")
    return "\n".join([f"Question: {question.question}", "Plan:", *steps, f"search: {question.evidence[0].query}"])
