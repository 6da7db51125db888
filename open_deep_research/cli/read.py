"""`odr read`."""

import argparse
from contextlib import suppress
from urllib.parse import urlsplit

from open_deep_research.browser.opener import Opener, is_web
from open_deep_research.browser.text_browser import SimpleTextBrowser
from open_deep_research.browser.workspace import Workspace
from open_deep_research.cli.output import say, say_json, settings_in, tell
from open_deep_research.core.errors import SetupError
from open_deep_research.core.settings import load_settings


def read(arguments: argparse.Namespace) -> int:
    settings = load_settings(**settings_in(arguments), web=True)
    # The user chose this address, so its host may be private. Where it redirects is still checked.
    with suppress(ValueError):
        if is_web(arguments.address) and (host := urlsplit(arguments.address).hostname):
            settings = settings.changed(allow_host=[*settings.allow_host, host])
    workspace = Workspace(None)
    browser = SimpleTextBrowser(opener=Opener(settings, workspace))
    browser.opener.whole_page = arguments.whole_page
    address = browser.resolve(arguments.address)
    if "://" not in address and not workspace.holds(address):
        raise SetupError(f"No such file: {address}")
    source = browser.opener.open(browser.span, address)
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
        say_json({"url": source.url, "title": source.title, "text": text, "notes": source.document.notes})
        return 0
    for note in source.document.notes:
        tell(f"Note: {note}")
    say(text)
    return 0
