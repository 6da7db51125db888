"""Web pages to Markdown."""

from open_deep_research.core.evidence import Document


def read_html(markup: str, *, url: str = "", whole_page: bool = False) -> Document:
    from bs4 import BeautifulSoup
    from markdownify import MarkdownConverter

    soup = BeautifulSoup(markup, "html.parser")
    text = MarkdownConverter(heading_style="ATX", escape_underscores=False).convert_soup(soup)
    return Document(text.strip(), title=soup.title.get_text() if soup.title else "")
