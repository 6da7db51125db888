from bs4 import BeautifulSoup

from open_deep_research import Citation, MadeFile, Result

MARKUP = '"><img src=x onerror=alert(1)><script>alert(1)</script>'


def test_a_result_shows_its_answer_and_quotes_and_page_text_stays_text():
    place = {"source_id": "a", "start": 0, "end": 1, "retrieved_at": "2026-01-01", "locator": MARKUP, "notes": [MARKUP]}
    citations = [
        Citation(url="javascript:alert(1)", title=MARKUP, quote=f"It costs $5. {MARKUP}", **place),
        Citation(url="https://example.org/a", title="Towers", quote="41 metres", **place),
    ]
    result = Result(
        status="answered",
        question=MARKUP,
        answer=f"41 {MARKUP}",
        explanation=f"It is **tall** [1][2]. {MARKUP} ![x](https://example.org/x.png)",
        warnings=[MARKUP],
        citations=citations,
        files=[MadeFile(name=f"{MARKUP}.png", size=1500, path="missing")],
    )
    page = BeautifulSoup(result._repr_html_(), "html.parser")
    assert page.select("script, img, [onerror]") == []
    assert all(link["href"].startswith("https://example.org/") for link in page.select("a"))
    assert [quote.text for quote in page.select("blockquote")] == [each.quote for each in citations]
    assert [marker["title"] for marker in page.select("sup")] == [each.quote for each in citations]
    assert f"Answer: 41 {MARKUP}" in page.text
    assert "(1.5 kB)" in page.text
