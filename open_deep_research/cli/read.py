"""`odr read`."""

import argparse
from contextlib import suppress
from urllib.parse import urlsplit

from open_deep_research.browser.archive_dates import Period, lateness, parse_date
from open_deep_research.browser.fetcher import Fetcher
from open_deep_research.browser.opener import Opener, is_web
from open_deep_research.browser.text_browser import SimpleTextBrowser
from open_deep_research.browser.work_folder import WorkFolder
from open_deep_research.cli.output import say, say_json, settings_in, tell
from open_deep_research.core.errors import FetchError, SetupError
from open_deep_research.core.events import Event, Notice
from open_deep_research.core.settings import load_settings
from open_deep_research.runs.log import EventLog
from open_deep_research.runs.span import Span


def read(arguments: argparse.Namespace) -> int:
    checked_date(arguments.at)
    settings = load_settings(**settings_in(arguments), web=True)
    private_hosts = settings.allow_host
    # The user chose this address, so its host may be private. Where it redirects is still checked.
    with suppress(ValueError):
        if is_web(arguments.address) and (host := urlsplit(arguments.address).hostname):
            settings = settings.changed(allow_host=[*settings.allow_host, host])
    workspace = WorkFolder(None)
    fetcher = Fetcher(settings, whole_page=arguments.whole_page, private_hosts=private_hosts)
    browser = SimpleTextBrowser(opener=Opener(settings, workspace, fetcher=fetcher), span=span_with_notices())
    address = browser.resolve(arguments.address)
    if "://" not in address and not workspace.holds(address):
        address = address.rpartition("#")[0] or address
    if "://" not in address and not workspace.holds(address):
        raise SetupError(f"No such file: {address}")
    if arguments.at and not is_web(address):
        raise SetupError(f"--at needs a web address, not {address}")
    source = browser.opener.open(browser.span, address, arguments.at)
    notes = [*filter(None, [lateness(source, arguments.at)]), *source.document.notes]
    text: str | None = source.text
    if arguments.question or arguments.find:
        text = browser.show(source, goal=arguments.question)
    if arguments.find and (text := browser.find_on_page(arguments.find)):
        while more := browser.find_next():
            text += f"\n{more}"
    if text is None:
        tell(f"No hit for {arguments.find!r}.")
        return 1
    if arguments.json:
        archived_at = source.archived_at or None
        say_json({"url": source.url, "title": source.title, "text": text, "notes": notes, "archived_at": archived_at})
        return 0
    if source.archived_at:
        notes.append(f"The copy is at {source.url}")
    for note in notes:
        tell(f"Note: {note}")
    say(text)
    return 0


def checked_date(flag: str | None) -> Period | None:
    try:
        return None if flag is None else parse_date(flag)
    except FetchError as error:
        raise SetupError(str(error)) from None


def span_with_notices() -> Span:
    """Tell the user why nothing happens, such as a wait that the archive asks for."""

    def on_event(event: Event) -> None:
        if isinstance(event, Notice):
            tell(event.message)

    return Span(EventLog(listeners=[on_event]))
