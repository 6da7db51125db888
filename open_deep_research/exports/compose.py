"""What a result's document says, and in which order."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from open_deep_research.core.result import Citation, Result
from open_deep_research.exports.charts import charts_of
from open_deep_research.exports.document import (
    Block,
    Code,
    ExportDocument,
    HeadingBlock,
    Paragraph,
    TextRun,
    lines_of,
    one_line,
    writable,
)
from open_deep_research.exports.folders import without_folders
from open_deep_research.exports.grid import grid_of, has_data
from open_deep_research.exports.grid_blocks import grid_blocks
from open_deep_research.exports.parse import parse, web_link

_TAGS = {
    "arabic": "ar",
    "chinese": "zh",
    "dutch": "nl",
    "english": "en",
    "french": "fr",
    "german": "de",
    "greek": "el",
    "hebrew": "he",
    "hindi": "hi",
    "italian": "it",
    "japanese": "ja",
    "korean": "ko",
    "polish": "pl",
    "portuguese": "pt",
    "russian": "ru",
    "simplified chinese": "zh",
    "spanish": "es",
    "traditional chinese": "zh-TW",
}
# Chinese comes last, since the other two use its characters as well.
_SCRIPTS = {"ja": "[\u3041-\u30fa]", "ko": "[\uac00-\ud7a3]", "zh": "[\u4e00-\u9fff]"}


@dataclass(frozen=True)
class Work:
    """One source, and the locator of each citation into it, by number."""

    title: str
    address: str
    accessed: str
    archived: str
    locators: dict[int, str]
    code: str = ""
    author: str = ""
    date: str = ""
    doi: str = ""


def works(citations: list[Citation]) -> list[Work]:
    found: dict[tuple[str, str, str], Work] = {}
    for number, citation in enumerate(citations, 1):
        address, archived = one_line(citation.url), _day(citation.archived_at or "")
        details = map(one_line, (citation.author, citation.date, citation.doi))
        accessed = _day(citation.retrieved_at)
        new = Work(one_line(citation.title), address, accessed, archived, {}, writable(citation.code), *details)
        found.setdefault((address, archived, new.accessed), new).locators[number] = one_line(citation.locator)
    return list(found.values())


def compose(result: Result) -> ExportDocument:
    result = without_folders(result)
    report = result.report
    title = one_line(report.title if report else "") or one_line(result.question) or "Research result"
    notices = [("Error: ", result.error)] if result.error else []
    notices += [("Warning: ", warning) for warning in result.warnings]
    blocks: list[Block] = [
        Paragraph([TextRun(kind, bold=True), TextRun(one_line(text))], "warning") for kind, text in notices
    ]
    blocks += body(result)
    if result.citations:
        blocks.append(HeadingBlock(1, [TextRun("Sources")]))
        blocks += [Paragraph(list(_reference(work)), "reference") for work in works(result.citations)]
    if computations := list(_computations(result.citations)):
        blocks += [HeadingBlock(1, [TextRun("Computations")]), *computations]
    if report and (audit := parse(report.audit, len(result.citations))):
        blocks += [HeadingBlock(1, [TextRun("Audit")]), *audit]
    return ExportDocument(title, _language(result), blocks)


def body(result: Result) -> list[Block]:
    if result.report:
        return parse(result.report.body, len(result.citations), result.report.figures)
    if has_data(result) and (grid := grid_of(result)).rows:
        # A typed answer's explanation only repeats its values.
        return [*(parse(result.explanation) if result.table else []), *grid_blocks(grid), *charts_of(result)]
    # A short answer is a literal value: in `2*3*4` or `__init__`, nothing is emphasis.
    first, *others = [line for line in map(one_line, result.answer.splitlines()) if line] or [""]
    answer = [TextRun("Answer: ", bold=True), TextRun(first)] if first else [TextRun("No answer was found.", bold=True)]
    answer += [span for line in others for span in (TextRun("\n", "break"), TextRun(line))]
    return [Paragraph(answer), *parse(result.explanation, len(result.citations)), *charts_of(result)]


def quote_of(citation: Citation) -> str:
    """Return a citation's quote as plain text, under its table's header if it has one."""
    # Rows without their rule are no table to Markdown, which would run them together.
    texts = f"{citation.header}\n{citation.quote}".splitlines() if citation.header else [citation.quote]
    return "\n".join(line for text in texts for line in lines_of(parse(text)))


def east_asian_language(text: str) -> str:
    """Decide the shapes of the characters that the three languages share."""
    return next((tag for tag, script in _SCRIPTS.items() if re.search(script, text)), "")


def _language(result: Result) -> str:
    named = result.report.language.strip() if result.report else ""
    if re.fullmatch(r"[a-z]{2,3}(-[A-Za-z0-9]{2,8})*", named):
        return named
    text = (result.report.body if result.report else result.explanation)[:2000]
    mostly_east_asian = len(re.findall("|".join(_SCRIPTS.values()), text)) > len(text) / 4
    return _TAGS.get(named.lower(), east_asian_language(text) if mostly_east_asian else "")


def _reference(work: Work) -> Iterator[TextRun]:
    yield from (TextRun(f"[{number}]", "target") for number in work.locators)
    yield TextRun(" ")
    if work.title and work.title != work.address:
        yield TextRun(work.title, bold=True)
        yield TextRun(" " if work.title[-1] in ".?!。？！" else ". ")
    if byline := _byline(work):
        yield TextRun(f"{byline.rstrip('.')}. ")
    yield TextRun(work.address, link=web_link(work.address))
    dates = [f"{event} {day}" for event, day in (("accessed", work.accessed), ("archived", work.archived)) if day]
    if dates:
        yield TextRun(f" ({'; '.join(dates)})")
    places: dict[str, list[int]] = {}
    for number, locator in work.locators.items():
        if locator:
            places.setdefault(locator, []).append(number)
    for index, (locator, numbers) in enumerate(places.items()):
        yield TextRun(" · ") if index else TextRun("\n", "break")
        if len(numbers) < len(work.locators):
            yield from (TextRun(f"[{number}]", "cite") for number in numbers)
            yield TextRun(" ")
        yield TextRun(locator)


def _byline(work: Work) -> str:
    """Return those of the authors, the year and the DOI that the title does not give."""
    first, *others = work.author.split("; ")
    parts = [f"{first} et al." if len(others) > 2 else work.author, work.date[:4], work.doi and f"doi:{work.doi}"]
    return ", ".join(part for part in parts if part not in work.title)


def _computations(citations: list[Citation]) -> Iterator[Block]:
    """Show the code behind each computed source once, with the citations of its inputs."""
    numbers: dict[str, list[int]] = {}
    for number, citation in enumerate(citations, 1):
        if citation.code:
            numbers.setdefault(citation.source_id, []).append(number)
    for cited_as in numbers.values():
        citation = citations[cited_as[0] - 1]
        own, inputs = ([TextRun(f"[{n}]", "cite") for n in each] for each in (cited_as, citation.inputs))
        origin = [TextRun(" from "), *inputs] if inputs else [TextRun(" with no source")]
        yield Paragraph([TextRun("This code worked out "), *own, *origin, TextRun(".")])
        yield Code(writable(citation.code), "python")


def _day(moment: str) -> str:
    return moment[:10] if re.match(r"\d{4}-\d\d-\d\d", moment) else one_line(moment)
