"""The report of a model that cannot write: the passages that bear on the topic, quoted."""

from itertools import groupby

from open_deep_research.agents.context import Context
from open_deep_research.agents.gatherer import Gatherer
from open_deep_research.citations.numbering import citation_of
from open_deep_research.core.effort import words_for
from open_deep_research.core.evidence import without_links
from open_deep_research.core.result import Report, Result
from open_deep_research.core.text import clip, count
from open_deep_research.exports.markdown import plain
from open_deep_research.research.strategies.report.revision.earlier import apart_from, earlier_report, no_writer
from open_deep_research.retrieval.hops import coverage, search_with_hop
from open_deep_research.retrieval.passages import best_quote
from open_deep_research.retrieval.ranking import distinct

_LABEL = (
    "*This is a briefing of quotations, not a written report: the embedded model cannot write one. "
    "The passages were picked by retrieval, and nobody has weighed them.*"
)
_WORDS_PER_QUOTE = 60
_WHOLE_BELOW = 600


def briefing_of_quotations(context: Context, topic: str) -> Result:
    if (earlier := earlier_report(context)) and context.settings.revises:
        raise no_writer()
    return apart_from(context, earlier, topic, _briefing(context, topic))


def _briefing(context: Context, topic: str) -> Result:
    context = context.child("researcher", topic)
    with context.span:
        gather = Gatherer(context, topic)
        most = max(words_for(context.settings) // _WORDS_PER_QUOTE, 3)
        found = distinct(topic, search_with_hop(topic, gather, most, from_pages=context.is_legacy))
    best = max((coverage(topic, [passage]) for passage in found), default=0)
    passages = [passage for passage in found if best and coverage(topic, [passage]) >= best / 2]
    if not passages:
        if gather.failure:
            raise gather.failure
        return Result(status="unanswered", explanation="Nothing on this topic was found.")
    context.evidence.show(context.span, passages)
    sources = list(dict.fromkeys(passage.source for passage in passages))
    passages.sort(key=lambda passage: (sources.index(passage.source), passage.start))
    quotes = [p if len(without_links(p.text)) < _WHOLE_BELOW else best_quote(p, topic) for p in passages]
    citations, parts = [citation_of(quote) for quote in quotes], [_LABEL]
    for _, group in groupby(enumerate(citations, 1), lambda numbered: numbered[1].source_id):
        for position, (number, citation) in enumerate(group):
            if position == 0:
                parts.append(f"## {plain(citation.title)}")
            lines = [line for line in without_links(citation.quote).splitlines() if line.strip()]
            prose = " ".join(line for line in lines if not line.startswith("#")) or " ".join(lines)
            parts.append(f"> {plain(prose)} [{number}]")
    audit = f"{count(len(quotes), 'quotation')} from {count(len(sources), 'source')}, each taken from its stored copy."
    report = Report(title=f"Briefing: {clip(topic, 120)}", body="\n\n".join(parts), audit=audit)
    return Result(status="partial" if gather.failure else "answered", report=report, citations=citations)
