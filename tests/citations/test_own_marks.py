"""Only a marker that the program wrote looks like a citation."""

import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import open_deep_research as odr
from open_deep_research.citations.numbering import numbered, with_plain_labels
from open_deep_research.citations.own_marks import KnownCode, without_own_marks
from open_deep_research.citations.segments import Flag, Marker, parse
from open_deep_research.citations.statements import statements
from open_deep_research.core.evidence import Document, Passage, Source
from open_deep_research.core.result import Result
from open_deep_research.exports.html import as_html, body_html
from open_deep_research.research.writer.final_answer import bare
from open_deep_research.runs.evidence import Evidence
from open_deep_research.runs.span import Span
from tests.support.model_server import call
from tests.support.reports import TOPIC, TOWERS, script_report
from tests.support.scenes import FACT, QUESTION, page, script_calls, script_lookup

MARKERS = [
    *("[1]", "[1][2]", "[1], [2]", "[1, 2]", "[1,2,5]", "[1; 2]", "[1-3]", "[1 – 3]", "[^1]", "[ 1 ]", r"\[1\]"),
    *(
        "[[1]]",
        "【1】",
        "［2］",
        "【4:0†source】",
        "[Source 1]",
        "[cite: 1, 2]",
        "[1, p. 4]",
        "<sup>[1]</sup>",
        "[120]",
    ),
    "\ue200cite\ue202turn0search0\ue201",
]
LABEL_FORMS = [
    *("【{}】", "【@{}】", "［＠{}］", "〔{}〕", "（@{}）", "({})", "[{}]", "[^{}]", "[[@{}]]", r"\[@{}\]", "[ @{} ]"),
    *("【{}†source】", "[source: @{}]", "[{0}, {0}]", "【@{0}，@{0}】"),
]


def shown(text):
    evidence, passage = Evidence(), Passage(Source("https://a.example/", Document(text)), 0, len(text))
    evidence.show(Span(), [passage])
    return evidence, passage.label


def cleaned(text, question=""):
    return without_own_marks(text, KnownCode([question], [text]))[0]


@pytest.mark.parametrize("marker", MARKERS)
def test_a_models_own_marker_goes(marker):
    for form in ("It freezes in May{}.", "It has trout {}.", "It freezes in winter{}.", "It is 41 m{}."):
        assert cleaned(form.format(marker)).replace(",.", ".") == form.format("").replace(" .", ".")
    if "], [" not in marker:
        assert bare(f"7319{marker}") == bare(f"**7319** {marker}.") == "7319"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Read grid[0][0] in [0, 1], as of [2019].", None),
        ("Use `rows[1]`, ``a[1] ` b`` or\n~~~\nrows[2]\n~~~\n````\n```\nrows[3]\n````", None),
        (
            "Take grid[0][1], sys.argv[1], f(x)[2] and my_list[3].",
            "Take `grid[0][1]`, `sys.argv[1]`, `f(x)[2]` and `my_list[3]`.",
        ),
        ("Set rows[1] = 5.", "Set `rows[1]` = 5."),
        ("After `rows[0]` comes rows[1].", "After `rows[0]` comes `rows[1]`."),
        ("The result is [1, 2].", "The result is `[1, 2]`."),
        ("According to [1], it is deep.", "According to (1), it is deep."),
        ("Trout [1, 2] and pike live there.", "Trout (1, 2) and pike live there."),
        ("Deep [@abc2def][2] and cold [⚠ supported].", "Deep [@abc2def] and cold."),
    ],
)
def test_brackets_that_are_data_or_part_of_the_sentence_are_kept(text, expected):
    assert cleaned(text) == (expected or text)


def test_the_question_shows_what_is_code():
    assert cleaned("It prints rows[2].", "What does rows[i] hold?") == "It prints `rows[2]`."


@pytest.mark.parametrize("answer", ["[1, 2]", "x = [1, 2]", "[1, 2], [3, 4]", "rows[2]", "A[1]", "Smith [2019]"])
def test_brackets_that_are_the_answer_stay(answer):
    assert bare(answer) == answer


@pytest.mark.parametrize("form", LABEL_FORMS)
def test_a_real_label_counts_in_any_brackets(form):
    evidence, label = shown(FACT)
    assert numbered(evidence, f"It is tall {form.format(label)}.").text == "It is tall [1]."


def test_an_invented_label_in_wide_brackets_goes_and_a_word_stays():
    evidence, _ = shown(FACT)
    assert (
        with_plain_labels(evidence, "Tall【zz2zzzz】【@made-up】 【warning】 (example)") == "Tall 【warning】 (example)"
    )


def test_a_label_in_wide_brackets_leaves_the_answer_and_is_cited(server, site):
    script_lookup(server, site)
    server.script(writer=lambda p: f"It is tall.\nFINAL ANSWER: 41【{p.label('41 metres')[2:-1]}】")
    result = odr.ask(QUESTION, **server.settings())
    assert (result.answer, result.explanation, result.citations[0].quote) == ("41", "It is tall. [1]", FACT)


@pytest.mark.parametrize("effort", ["standard", "deep"])
def test_an_explanation_has_only_checked_markers(server, site, effort):
    script_lookup(server, site)
    text = "It is 41 metres tall {}. It is lit in May[1]. It has gulls [1, 2]. See grid[0][0] and x[1]."
    server.script(writer=lambda p: f"{text.format(p.label('41 metres'))}\nFINAL ANSWER: 41", check="1: supported")
    result = odr.ask(QUESTION, effort=effort, **server.settings())
    explanation = re.sub(r" \[⚠.*?\]", "", result.explanation)
    assert explanation == "It is 41 metres tall [1]. It is lit in May. It has gulls. See grid[0][0] and `x[1]`."
    assert body_html(result).count('class="cite"') == 1
    assert any(warning.endswith("cite no passage: [1] [1, 2]") for warning in result.warnings)


def test_a_report_has_only_checked_markers(server, site):
    script_report(server, site, ["north"])
    fact = TOWERS["north"].removesuffix(".")
    server.script(report=lambda p: f"## Height[2]\n\n{fact} [1-3]【{p.label(fact)[2:-1]}】[^4].")
    assert odr.write_report(TOPIC, **server.settings()).report.body.startswith(f"## Height\n\n{fact} [1].")


def test_a_link_cannot_pose_as_a_marker_or_keep_a_cut_address_as_its_words(server, site):
    whole, cut = "https://doi.example/10.1/lake.2041", "https://doi.example/10.1/lake.20"
    script_calls(server, call("visit_page", url=site.add("/a", page(f"{FACT} {whole}"))))
    links = [cut, f"[{cut}]({cut})", cut.upper(), f"[1]({cut})", f"[{cut}]({whole})", f"[[1]]({whole})"]
    server.script(writer=f"See {' '.join(links)} and {whole}。\nFINAL ANSWER: done")
    explanation = odr.ask(QUESTION, **server.settings()).explanation
    assert explanation == f"See {'(address removed) ' * 4}<{whole}> <{whole}> and {whole}。"


@pytest.mark.parametrize(
    "text",
    [
        "Mobile web traffic share is 51% globally {}.",
        "The study of mobile web traffic share {} gives 51% globally.",
        "It is 51% globally. So says the study of mobile web traffic share {}.",
    ],
)
def test_the_quote_shows_the_figure_wherever_the_label_stands(text):
    evidence, label = shown("## Study of mobile web traffic share\n\nWe asked. It took time. Phones have 51%. We end.")
    assert numbered(evidence, text.format(f"[@{label}]")).citations[0].quote.endswith("Phones have 51%.")


@pytest.mark.parametrize(
    ("header", "rows"),
    [
        ("| |Year ended| |\n| |2018|2017|", "|Costs:| | |\n|Rent|$ 1,500|(6)|"),
        ("|Table 4| | |\n|Item|North|South|", "|Rent|5%|6%|"),
        ("|Item|Sales|Sales|\n|Item|Home|Abroad|", "|Rent|5|6|"),
        ("|Item|North|South|", "|Tax|n/a|none|\n|Rent|5|6|"),
        ("|Item| |2018|", "|Tax|$|none|\n|Rent|$|6|"),
        ("| | |", "|Born|London|\n|Height|180|"),
        ("| | | |", "|Ann|red|tall|"),
    ],
)
def test_a_row_comes_with_its_real_header_rows(header, rows):
    first, *others = header.split("\n")
    evidence, label = shown("\n".join([first, "|-|-|-|", *others, rows, "|Fuel|wet|dry|"]))
    text, [citation], _ = numbered(evidence, f"Fuel is wet or dry [@{label}]")
    assert (citation.header, citation.quote) == (header, "|Fuel|wet|dry|")
    assert f"{header}\n|Fuel" in as_html(Result(status="answered", answer="a", explanation=text, citations=[citation]))


EVIDENCE, LABEL = shown(FACT)
PIECES = [
    *MARKERS,
    *"[]()1@ \n.|,【】⚠",
    "May",
    "x",
    "is ",
    "[@zz2zzzz]",
    "[⚠ disputed]",
    "[⚠",
    "(https://a.example/)",
    "`x`",
]
texts = st.lists(st.sampled_from(PIECES), max_size=14).map("".join)
seeded = settings(derandomize=True, deadline=None, max_examples=300)


def for_reader(text):
    return numbered(EVIDENCE, cleaned(with_plain_labels(EVIDENCE, text)))


@seeded
@given(texts)
def test_a_text_with_no_real_label_has_no_marker_or_flag(text):
    text, citations, _ = for_reader(text)
    assert citations == []
    assert not [each for each in parse(text) if isinstance(each, Flag)]
    assert not [each for each in parse(text) if isinstance(each, Marker) and 0 < (each.number or 0) < 1000]


@seeded
@given(texts, st.sampled_from(LABEL_FORMS), texts)
def test_a_real_label_gives_one_citation_whatever_stands_round_it(before, form, after):
    text, citations, _ = for_reader(f"{before}\n\nTall {form.format(LABEL)}.\n\n{after}")
    assert len(citations) == 1
    assert "Tall [1]." in text


@seeded
@given(st.lists(st.sampled_from([*PIECES, "```\n", "`", "|-|\n", "# ", "- ", "Word. "]), max_size=25).map("".join))
def test_segments_cover_any_text_and_statements_never_overlap(text):
    assert "".join(segment.text for segment in parse(text)) == text
    edges = [edge for each in statements(text) for edge in (each.start, each.end)]
    assert edges == sorted(edges)


def test_unclosed_brackets_stay_text_and_leave_links_and_markers_working():
    evidence, label = shown(FACT)
    text, citations, _ = numbered(evidence, f"{'![' * 5000} [a `]` link](https://a.example/) Tall![@{label}]")
    html = body_html(Result(status="answered", answer="a", explanation=text, citations=citations))
    assert f'{"![" * 5000} <a href="https://a.example/"' in html
    assert html.count('class="cite"') == 1
