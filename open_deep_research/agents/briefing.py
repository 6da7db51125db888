"""What whoever leads a run is shown beside the question."""

from open_deep_research.agents.context import Context
from open_deep_research.browser.reading import read_within
from open_deep_research.core.errors import BudgetExceededError, DocumentError, FetchError

_PREVIEW_CHARACTERS = 6000


def briefing(context: Context) -> list[str]:
    """Return the earlier work that the question follows up, the library's findings and each attachment's start."""
    names = context.attachments
    previews = [_preview(context, name, _PREVIEW_CHARACTERS // len(names)) for name in names]
    return [*filter(None, [context.background, context.known]), *previews]


def _preview(context: Context, name: str, characters: int) -> str:
    try:
        shown = "\n".join(read_within(context.views, context.opener.open(context.span, name), characters)).strip()
    except (DocumentError, FetchError, BudgetExceededError) as error:
        shown = str(error)
        if not isinstance(error, BudgetExceededError):
            context.span.warn(f"An attachment could not be read, so the result may not take it into account. {error}")
    return f"Attached, in your working folder: {name!r}\n{shown}"
