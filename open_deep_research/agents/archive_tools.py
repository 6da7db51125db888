"""Tools for the web's past."""

from typing import ClassVar

from smolagents import Tool

from open_deep_research.agents.context import Context
from open_deep_research.agents.tools import BrowserTool, Inputs, VisitTool, parameter
from open_deep_research.browser.text_browser import SimpleTextBrowser
from open_deep_research.browser.views import framed, heading, within
from open_deep_research.core.evidence import Passage, without_links


class ArchiveSearchTool(VisitTool):
    name = "find_archived_url"
    description = "Open a page as it was on a date."
    inputs: ClassVar[Inputs] = {"url": parameter(), "date": parameter()}

    def forward(self, url: str, date: str) -> str:  # type: ignore[override]
        return self.browser.visit_page(url, at=str(date))


class PageTimelineTool(BrowserTool):
    name = "page_timeline"
    description = "List a web page's significant changes between two dates, from archived copies only."
    inputs: ClassVar[Inputs] = {"url": parameter(), "start": parameter(optional=True), "end": parameter(optional=True)}

    def forward(self, url: str, start: str | None = None, end: str | None = None) -> str:
        from open_deep_research.browser.timeline import timeline_of

        browser = self.browser
        timeline = timeline_of(browser.opener, browser.span, browser.resolve(url.strip()), start, end)
        room = browser.viewport_size // max(2 * len(timeline.changes), 1)
        lines = []
        for change in timeline.changes:
            lines += [f"{change.when}. The copy after it: {heading(change.new)}"]
            lines += self._labelled("-", change.removed, room) + self._labelled("+", change.added, room)
        return "\n".join([timeline.summary, *timeline.notes, *([framed("\n".join(lines))] if lines else [])])

    def _labelled(self, sign: str, passages: list[Passage], room: int) -> list[str]:
        shown = within(passages, room)
        self.browser.opener.evidence.show(self.browser.span, shown)
        lines = [f"{sign} [@{passage.label}] {without_links(passage.text).strip()}" for passage in shown]
        if len(shown) < len(passages):
            lines.append(f"{sign} and {len(passages) - len(shown)} more")
        return lines


def researchers_archive_tools(context: Context, browser: SimpleTextBrowser) -> list[Tool]:
    """List the archive tools. Each schema costs tokens, so at standard effort only the manager has timelines."""
    if not context.settings.uses_web:
        return []
    has_timeline = (context.settings.effort or "standard") != "standard"
    return [ArchiveSearchTool(browser), *([PageTimelineTool(browser)] if has_timeline else [])]


def managers_archive_tools(context: Context) -> list[Tool]:
    return [PageTimelineTool(context.browser())] if context.settings.uses_web else []
