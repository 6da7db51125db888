"""The parts of a keyless answer that need no model: its conditions, tables and pronouns."""

from pathlib import Path

import pytest

from open_deep_research.core.evidence import Document, Mark, Source
from open_deep_research.core.result import Turn
from open_deep_research.documents.converter import MarkdownConverter
from open_deep_research.keyless import questions
from open_deep_research.keyless.conditions import unmet
from open_deep_research.keyless.pronouns import standing_alone
from open_deep_research.keyless.tables import look_up
from open_deep_research.retrieval.passages import cut

SAMPLE = Path(__file__).parents[2] / "data" / "sample"
PAGES = [
    "Annual report of Tolland Stone for 2021.\n\n" + "The quarry was busy all through the year. " * 30,
    "We compete with Brightwater, which is larger, and sell to Canada and the United Kingdom.",
    "Revenue was 41 million crowns, against 38 million in FY19. Prices held in 2012–15.",
    "Balances\n\n||Year ended||\n|-|-|-|\n||2021|2020|\n|Loans (note 4)|310|290|\n|Total loans and leases|450|400|",
]


def report():
    starts = [sum(len(page) + 2 for page in PAGES[:at]) for at in range(len(PAGES))]
    marks = tuple(Mark(start, f"p. {number}") for number, start in enumerate(starts, 1))
    return cut(Source("file:///scan_0042.pdf", Document("\n\n".join(PAGES), marks=marks)))


def sample(name):
    return cut(Source((SAMPLE / name).as_uri(), MarkdownConverter().convert(SAMPLE / name)))


@pytest.mark.parametrize(
    ("question", "page", "missing"),
    [
        ("What was Tolland Stone's revenue in FY2021?", 3, []),
        ("WHAT WAS THE REVENUE IN 2019?", 3, []),
        ("What were prices like in 2014?", 3, []),
        ("What was Brightwater's revenue?", 3, ["Brightwater"]),
        ("what was brightwater's revenue", 3, ["brightwater"]),
        ("What was Tolland Stone's revenue in FY17?", 3, ["2017"]),
        ("Does it sell to Canadian or UK buyers?", 2, []),
        ("Does it compete with Large Inc?", 2, ["Large", "Inc"]),
        ("Does it sell to Cambodia?", 2, ["Cambodia"]),
        ("What revenue is given on page 3?", 3, []),
        ("What revenue is given on the last page?", 3, ["the last page"]),
    ],
)
def test_what_the_evidence_is_not_about(question, page, missing):
    assert unmet(question, [passage for passage in report() if passage.locator == f"p. {page}"]) == missing


def test_an_owner_that_a_long_document_never_mentions():
    passages = cut(Source("file:///a.txt", Document("The company had a revenue of 41 million.\n\n" * 2000)))[-1:]
    assert unmet("what was seawell's revenue", passages) == ["seawell"]
    assert unmet("what was the company's revenue", passages) == []


@pytest.mark.parametrize(
    ("file", "question", "cell"),
    [
        ("seabird-survey.pdf", "How many pairs of kittiwakes were there in 2023?", "1,480"),
        ("seabird-survey.pdf", "How many pairs of fulmars were counted in 2018?", "905"),
        ("ferry-timetable.csv", "When does the Kittiwake depart from Port Ansel?", "10:15"),
        ("ferry-timetable.csv", "When does the Kittiwake sail to Port Ansel?", "07:30"),
        ("ferry-timetable.csv", "What time does the Sea Pink leave Drummoch?", "13:00"),
        ("ferry-timetable.csv", "When does the Sea Pink leave Port Ansel for Drummoch?", "16:45"),
        ("ferry-timetable.csv", "Which ferry departs at 16:45?", "Sea Pink"),
        ("ferry-timetable.csv", "How long does the Sea Pink take?", "70"),
        ("ferry-timetable.csv", "How many passengers does the Kittiwake take?", "180"),
        ("lighthouse.html", "What fuel did the light use in 1920?", "Paraffin vapour"),
        ("lighthouse.html", "What was the range with colza oil?", "14"),
    ],
)
def test_a_cell_is_found_by_row_and_column(file, question, cell):
    found = look_up(question, sample(file))
    assert (found.text, found.has_rival) == (cell, False)
    assert cell in found.row.text


@pytest.mark.parametrize(
    ("question", "cell"),
    [("What were Tolland's loans in FY2020?", "290"), ("What were total loans and leases in 2021?", "450")],
)
def test_a_header_of_two_rows(question, cell):
    assert look_up(question, report()).text == cell


def test_a_question_that_fits_two_cells_has_a_rival():
    assert look_up("How many kittiwake pairs did the survey find?", sample("seabird-survey.pdf")).has_rival
    assert look_up("When does the Kittiwake depart?", sample("ferry-timetable.csv")).has_rival


def test_a_question_that_names_two_rows_has_a_rival():
    table = "|Item|2021|\n|-|-|\n|Current debt|5|\n|Total debt|9|"
    assert look_up("What is current debt to total debt in 2021?", cut(Source("t", Document(table)))).has_rival


def test_a_question_that_asks_more_than_a_cell_fits_badly():
    assert look_up("What was the ratio of loans to equity in 2021?", report()).fit == 0.5


@pytest.mark.parametrize(
    "question", ["How many pairs of gulls in 2023?", "How many pairs of puffins in 2020?", "", "?"]
)
def test_no_cell_for_a_missing_row_or_column(question):
    assert look_up(question, sample("seabird-survey.pdf")) is None


DESIGNER = Turn("Who designed the Marrow Point lighthouse?", "Ilse Varrick", "Lights")
DEATH = Turn("When did she die?", "1902", "History")


@pytest.mark.parametrize(
    ("turns", "question", "alone"),
    [
        ([DESIGNER], "When did she die?", "When did Ilse Varrick die?"),
        ([DESIGNER], "Who was her father?", "Who was Ilse Varrick's father?"),
        ([DESIGNER], "Who hired her in 1867?", "Who hired Ilse Varrick in 1867?"),
        ([DESIGNER], "How tall is it?", "How tall is Marrow Point?"),
        ([DESIGNER, DEATH], "Where was she born?", "Where was Ilse Varrick born?"),
        ([Turn("Where was Tom Vance born?", "Drummoch", "")], "Who lives there?", "Who lives in Drummoch?"),
        ([Turn("Where was Tom Vance born?", "Drummoch", "")], "When did he die?", "When did Tom Vance die?"),
        ([Turn("How tall is the tower?", "41 m", "Old Light")], "Who built it?", "Who built Old Light?"),
        ([DESIGNER], "When did Tom Vance sell his boat?", "When did Tom Vance sell his boat?"),
        ([], "When did she die?", "When did she die?"),
    ],
)
def test_a_pronoun_means_the_earlier_answer_or_subject(turns, question, alone):
    assert standing_alone(question, turns) == alone


@pytest.mark.parametrize(
    ("question", "is_explanation"),
    [
        ("Why did the shoals fail?", True),
        ("In 2023, how were the cliffs counted?", True),
        ("how to clean the lamp", True),
        ("How many steps are there?", False),
        ("How tall is it?", False),
    ],
)
def test_how_and_why(question, is_explanation):
    assert questions.asks_for_explanation(question) == is_explanation


@pytest.mark.parametrize(
    ("above", "question", "cell", "is_doubtful"),
    [
        ("Accounts (in thousands)", "What were the dues in 2021?", "1,358 thousand", False),
        ("Accounts\n\n(£m)", "What were the dues in 2021?", "1,358 million", False),
        ("Accounts", "What were the dues in 2021?", "1,358", False),
        ("Dues rose to $2 million", "What were the dues in 2021?", "1,358", False),
        ("The port has in thousands of cases waived what it was owed.", "What were the dues in 2021?", "1,358", False),
        ("(in thousands)", "What was the margin in 2021?", "12", False),
        ("(in thousands)", "What was the cargo in 2021?", "7 million", False),
        ("(in millions, except per share data)", "What were the dues in 2021?", "1,358 million", False),
        ("(in millions, except per share data)", "What was basic in 2021?", "3", True),
        ("(in millions)", "What was the fare in 2021?", "22.47", True),
        ("(in millions)", "What were repairs in 2021?", "(75 million)", False),
        ("(dollars in millions)", "How many berths in 2021?", "14", True),
    ],
)
def test_a_cell_has_its_table_s_scale(above, question, cell, is_doubtful):
    rows = "|Dues|1,358|\n|Repairs|(75)|\n|Fare|22.47|\n|Margin|12|\n|Berths|14|\n|Cargo (millions)|7|\n"
    rows += "|Earnings per share:| |\n|Basic|3|"
    found = look_up(question, cut(Source("t", Document(f"{above}\n\n|Item|2021|\n|-|-|\n{rows}"))))
    assert (found.scale.onto(found.text), found.scale.is_in_doubt) == (cell, is_doubtful)
