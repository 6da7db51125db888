"""Audits someone else's text against the sources that it cites."""

import os
from functools import partial
from pathlib import Path
from typing import Any

from open_deep_research.browser.fetcher import Fetcher
from open_deep_research.browser.opener import is_web
from open_deep_research.core.errors import DocumentError, FetchError, SetupError
from open_deep_research.core.evidence import Document
from open_deep_research.core.result import Result
from open_deep_research.core.settings import Settings, load_settings
from open_deep_research.documents.converter import MarkdownConverter
from open_deep_research.research.ask import registry_for
from open_deep_research.research.run import Run, check_request
from open_deep_research.research.strategies.check.pipeline import check
from open_deep_research.research.strategies.check.subject import Subject, recorded_subject
from open_deep_research.runs.log import Listener
from open_deep_research.runs.span import Span

MOST_CHARACTERS = 500_000


def check_file(
    path: str | os.PathLike[str],
    *,
    model: Any = None,
    on_event: Listener | None = None,
    settings: Settings | None = None,
    **options: Any,
) -> Result:
    """Check each claim of a document against the source that it cites, or else against `docs` or the web.

    Args:
        path: A file in any format that the converter reads, or a web address.
        model: Any smolagents model, for the verifier. With no model here or in the settings, the embedded one judges.
        on_event: Is called with each event of the run.
        settings: Settings to use in place of the environment's.
        **options: Any fields of `Settings`. They override `settings`.

    Returns:
        The result, with a `finding` in each of its `claims`. It exports like a report.

    Raises:
        SetupError: The document cannot be read or is too long, or a setting or key is wrong.
    """
    chosen, name = load_settings(settings, **options), os.fspath(path)
    try:
        if is_web(name):
            page = Fetcher(chosen.changed(web=True)).page(Span(), name)
            document, url = page.document, page.url
        else:
            file = Path(name).expanduser()
            name, document, url = file.name, MarkdownConverter().convert(file), file.resolve().as_uri()
    except (FetchError, DocumentError) as error:
        raise SetupError(str(error)) from error
    return _run(name, document, url, chosen, model, on_event)


def check_text(
    text: str | bytes,
    *,
    model: Any = None,
    on_event: Listener | None = None,
    settings: Settings | None = None,
    **options: Any,
) -> Result:
    """Check a text as `check_file` checks a file. It takes the same other arguments.

    Args:
        text: Plain text or Markdown, or the bytes of a file in any format that the converter reads.
        model: Any smolagents model, for the verifier.
        on_event: Is called with each event of the run.
        settings: Settings to use in place of the environment's.
        **options: Any fields of `Settings`. They override `settings`.

    Raises:
        SetupError: The text is empty, cannot be read or is too long, or a setting or key is wrong.
    """
    if not isinstance(text, str | bytes):
        raise SetupError(f"The text must be str or bytes, not {type(text).__name__}: for a file, use check_file")
    data = text.encode(errors="replace") if isinstance(text, str) else text
    try:
        document = MarkdownConverter().convert_bytes(data, name="the text")
    except DocumentError as error:
        raise SetupError(str(error)) from error
    folder = f"{Path.cwd().as_uri().rstrip('/')}/"
    return _run(document.title or "the text", document, folder, load_settings(settings, **options), model, on_event)


def _run(name: str, document: Document, url: str, settings: Settings, model: Any, on_event: Listener | None) -> Result:
    if (length := len(document.text_content)) > MOST_CHARACTERS:
        raise SetupError(f"{name} has {length:,} characters, and the limit is {MOST_CHARACTERS:,}: check it in parts")
    check_request(name, settings)
    # No agent works on a check, so the settings that steer agents do not apply.
    registry = registry_for(settings.changed(effort="quick", solo=False, library=False, follows=""), model)
    registry.check("verifier")
    run = Run.start("check", name, registry, on_event, ())
    try:
        # Before the documents are indexed, so that a run which is stopped there can be resumed.
        subject = recorded_subject(run.context.span, Subject(document.text_content, url, list(document.notes)))
        if registry.is_embedded("verifier") and not settings.model_id:
            run.context.span.inform("No model is named (--model-id), so the embedded one judges.")
    except BaseException:
        run.close()
        raise
    return run.execute(partial(check, subject=subject))
