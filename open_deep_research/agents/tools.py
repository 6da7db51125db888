"""The browser as smolagents tools. Descriptions are short because every prompt pays for them."""

from typing import Any, ClassVar

from smolagents import Tool

from open_deep_research.browser.text_browser import SimpleTextBrowser

Inputs = dict[str, dict[str, Any]]


def parameter(description: str = "", kind: str = "string", *, optional: bool = False) -> dict[str, Any]:
    return {"type": kind, "description": description} | ({"nullable": True} if optional else {})


class BrowserTool(Tool):
    output_type = "string"
    inputs: ClassVar[Inputs] = {}
    uses_open_page = False
    """Whether its result depends on, or changes, the page that is open."""

    def __init__(self, browser: SimpleTextBrowser | None = None) -> None:
        super().__init__()
        self.browser = browser or SimpleTextBrowser()


class WebSearchTool(BrowserTool):
    name = "web_search"
    description = "Search by keywords. Up to 5 queries, one per line. Start one with scholar: for papers."
    inputs: ClassVar[Inputs] = {"query": parameter(), "filter_year": parameter(kind="integer", optional=True)}

    def __init__(self, browser: SimpleTextBrowser | None = None) -> None:
        super().__init__(browser)
        settings = self.browser.opener.settings
        if not settings.uses_web:
            self.description = "Search the user's documents by keywords. Up to 5 queries, one per line."
        if settings.docs:
            self.description += ' Add doc:NAME or doc:"title words" to a query to search only those documents.'

    def forward(self, query: str | list[str], filter_year: int | None = None) -> str:
        lines = "\n".join(map(str, query)) if isinstance(query, list | tuple) else str(query)
        return self.browser.search(lines, filter_year)


class VisitTool(BrowserTool):
    name = "visit_page"
    description = "Open an address, link or label. With a goal, shows the passages that bear on it."
    inputs: ClassVar[Inputs] = {"url": parameter(), "goal": parameter(optional=True)}
    uses_open_page = True

    def __init__(self, browser: SimpleTextBrowser | None = None) -> None:
        super().__init__(browser)
        if self.browser.opener.settings.docs:
            self.description += " A document's name works too, and NAME#page=12 opens that page."

    def forward(self, url: str, goal: str | None = None) -> str:
        return self.browser.visit_page(url, goal)


class PageUpTool(BrowserTool):
    name = "page_up"
    description = "Previous page."
    uses_open_page = True

    def forward(self) -> str:
        return self.browser.page_up()


class PageDownTool(BrowserTool):
    name = "page_down"
    description = "Next page."
    uses_open_page = True

    def forward(self) -> str:
        return self.browser.page_down()


class FinderTool(BrowserTool):
    name = "find_on_page_ctrl_f"
    description = "List hits in the open document."
    inputs: ClassVar[Inputs] = {"search_string": parameter()}
    uses_open_page = True

    def forward(self, search_string: str) -> str:
        browser = self.browser
        return (
            browser.find_on_page(search_string) or browser.error or f"No hit for {search_string!r} in {browser.address}"
        )


class FindNextTool(BrowserTool):
    name = "find_next"
    description = "More hits."
    uses_open_page = True

    def forward(self) -> str:
        return self.browser.find_next() or self.browser.error or "There are no more hits."


class DownloadTool(BrowserTool):
    name = "download_file"
    description = "Save a file for the manager's code."
    inputs: ClassVar[Inputs] = {"url": parameter()}

    def forward(self, url: str) -> str:
        return self.browser.download(url)


def browser_tools(browser: SimpleTextBrowser) -> list[Tool]:
    kinds = (WebSearchTool, VisitTool, PageUpTool, PageDownTool, FinderTool, FindNextTool, DownloadTool)
    return [kind(browser) for kind in kinds]
