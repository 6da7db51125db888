"""Calculations and charts for a report. The manager's code makes them."""

import base64
import io
import re
from dataclasses import dataclass, field

from PIL import Image

from open_deep_research.agents.context import Context
from open_deep_research.agents.manager import Manager
from open_deep_research.citations.numbering import as_labels
from open_deep_research.core.errors import ResearchError, StorageError
from open_deep_research.core.result import Figure
from open_deep_research.core.text import cut_middle

_STEPS = 8
_MOST_FIGURES = 6
_HOW = (
    "The research is done, so use only the findings below. Print each figure that you work out, with its meaning. "
    "Save each chart as a PNG in your working folder, 7 by 4 inches at 150 dpi, with labelled axes and units; the "
    "font has Latin, Greek and Cyrillic letters only. In final_answer, give the results and what each chart shows."
)


@dataclass(frozen=True)
class Analysis:
    conclusion: str = ""
    figures: list[Figure] = field(default_factory=list)


def analyse(context: Context, task: str, findings: str) -> Analysis:
    context = context.child("manager", task, context.span.budget.share(0.8))
    before = set(context.work_folder.glob("*.png"))
    with context.span, Manager(context) as manager:
        outcome = manager.execute(f"{task}\n\n{_HOW}\n\n{cut_middle(findings, 30_000)}", _STEPS)
        if outcome.failed:
            context.span.warn(f"The analysis could not be finished: {outcome.stop}.")
    conclusion = "" if outcome.failed else str(outcome)
    drawn = sorted(path.name for path in set(context.work_folder.glob("*.png")) - before)
    figures = [figure for name in drawn[:_MOST_FIGURES] if (figure := _figure(context, name))]
    cited = context.evidence.cited_in("\n".join(manager.transcript))
    results = as_labels(passage for passage in cited if passage.source.is_computed)
    return Analysis(f"{conclusion}\nThe code's results, to cite: {results}" if results else conclusion, figures)


def _figure(context: Context, name: str) -> Figure | None:
    """Load a chart and encode it anew, so that only pixels go from the sandbox into a document."""
    try:
        with Image.open(io.BytesIO(context.opener.load_bytes(context.span, name)[0]), formats=["PNG"]) as picture:
            picture.thumbnail((2000, 2000))
            picture.convert("RGBA").save(clean := io.BytesIO(), "PNG")
    except StorageError:
        raise
    except (ResearchError, OSError, ValueError, SyntaxError, Image.DecompressionBombError):
        context.span.warn(f"The chart {name} could not be read.")
        return None
    return Figure(name=re.sub(r"[^\w.-]", "_", name), png=base64.b64encode(clean.getvalue()).decode())
