"""Someone else's citations, in the styles that papers, word processors and chatbots write."""

import random

import pytest

from open_deep_research.research.strategies.check.claims import read_claims

A, B, C = (f"https://example.org/{name}" for name in "abc")
TALL = "The tower is tall"


def found(text):
    return [(claim.text, [each.name for each in claim.references]) for claim in read_claims(text).claims]


@pytest.mark.parametrize(
    ("text", "cited"),
    [
        (f"The [tower]({A}) is tall.", [A]),
        (f"The **tower** is tall ([Trinity House]({A}), [Wikipedia]({B})).", [A, B]),
        (f"{TALL}. [Trinity House]({A})", [A]),
        (f"{TALL} [[1]]({A}).", [A]),
        (f"{TALL} (see {A}).", [A]),
        (f"{TALL}.\nSource: {A}", [A]),
        (f"{TALL}.\n\nSource: <{A}>", [A]),
        (f"The [tower][t] is tall.\n\n[t]: {A}", [A]),
        (f"{TALL}.[^x]\n\n[^x]: See {A}.", [A]),
        (f"{TALL}.[^1]\n\n[^1]: Or so it seemed to us.", []),
        (f"{TALL}.[^2]\n\n[^1]: {A}\n[^2]: Ibid., p. 4.", [A]),
        (f"{TALL}[1][3].\n\nCitations:\n[1] {A}\n[2] {B}\n[3] {C}", [A, C]),
        (f"{TALL} [1–3].\n\n## References\n\n1. {A}\n2. {B}\n3. {C}", [A, B, C]),
        (f"{TALL} [2].\n\nREFERENCES\n\n[1] A. Berg, Towers. {A} [2] C. Dahl,\nLamps. {B}", [B]),
        (f"{TALL} [2].\n\n## Lähteet\n\n1. {A}\n2. {B}", [B]),
        (f"{TALL}【2†source】.\n\n[1] {A}\n[2] {B}", [B]),
        (f"{TALL}.^1,2\n\n^1 {A}\n\n^2 {B}", [A, B]),
        (f"{TALL}.²\n\n**Sources**\n1. {A}\n2. {B}", [B]),
        (f"{TALL} [1].^2\n\n^1 {A} ^2 {B}\n\nReferences\n\n[1] {C}", [C, B]),
        (f"{TALL} [7].\n\n[1] {A}", ["[7]"]),
        (f"{TALL} (doi:10.1000/a(1)b).", ["https://doi.org/10.1000/a(1)b"]),
        (f"{TALL} [1].\n\n[1] Berg, Towers, arXiv:2101.00001.", ["https://arxiv.org/pdf/2101.00001"]),
        (
            f"{TALL} (Berg et al., 2020; Dahl & Öst 2019b, p. 3).\n\n# Bibliography\n\nBerg, A. (2020). Towers. {A}\n\n"
            f"Dahl, C., & Öst, E. (2019a). Oil. {B}\n\nDahl, C., & Öst, E. (2019b). Lamps. {C}",
            [A, C],
        ),
        (f"{TALL} (Lund et al., 2018).\n\n# References\n\n- Berg, A. (2020). Towers.", ["Lund et al., 2018"]),
        (f"{TALL} (Berg, 2020).\r\n\r\nReferences\r\n\r\nBerg, A. (2020). Towers.", ["Berg, A. (2020). Towers."]),
    ],
)
def test_a_citation_is_found_and_leaves_the_claim(text, cited):
    assert found(text) == [(f"{TALL}.", cited)]


@pytest.mark.parametrize(
    "claim",
    [
        "The cell grid[0][0] holds the first value.",
        "The call `pick(rows[1])` gives the second row.",
        "Each value in [0, 1] is allowed here.",
        "The floor covers 40 m² and weighs 10^2 tonnes.",
        "The lamp was replaced (March 2020) by the keeper.",
        "The lamp was lit (June, 1944) by the keeper.",
        "The film Alien (1979) was shot in England.",
    ],
)
def test_what_only_looks_like_a_citation_stays(claim):
    assert found(f"{claim}\n\n[1] {A}\n[2] {B}") == [(claim, [])]


def test_an_author_who_is_the_subject_stays():
    text = f"Berg and Dahl (2020) measured the tower.\n\n# References\n\nBerg, A. and Dahl, C. 2020. Towers. {A}"
    assert found(text) == [("Berg and Dahl measured the tower.", [A])]


def test_the_text_goes_on_after_a_list_of_sources():
    text = (
        f"Here are the facts:\n\n{TALL}.\n\nSources:\n- {A}\n\nThe lamp is white. Is the door red?\n\n```\nx = 1\n```"
    )
    assert found(text) == [(f"{TALL}.", []), ("The lamp is white.", [])]
    assert [each.name for each in read_claims(text).references] == [A]


def test_a_numbered_list_of_claims_is_no_reference_list():
    assert found("1. The tower opened in 1871.\n2. The lamp dates from 1902.") == [
        ("The tower opened in 1871.", []),
        ("The lamp dates from 1902.", []),
    ]


def test_markers_without_any_list_count_as_no_citation():
    reading = read_claims(f"{TALL} [1][2].")
    assert [(claim.text, claim.references) for claim in reading.claims] == [(f"{TALL}.", ())]
    assert reading.has_bare_markers


def test_no_mix_of_citation_syntax_hides_a_later_claim():
    pieces = [
        "[",
        "]",
        "(",
        ")",
        "^",
        "1",
        "2-1",
        ", ",
        " ",
        "\n",
        "\n\n",
        A,
        "Berg",
        "2020",
        "[@r0]",
        "【",
        "】",
        ":",
        "|",
    ]
    rng = random.Random(16)
    for _ in range(500):
        noise = "".join(rng.choices(pieces, k=rng.randrange(25)))
        assert found(f"{noise}\n\n# Next\n\n{TALL}.")[-1][0] == f"{TALL}.", noise


def test_a_line_that_wraps_before_its_marker_is_no_entry():
    text = f"{TALL}\n[1]. The lamp is white\n[2] and very bright.\n\n[1] {A}\n[2] {B}"
    assert found(text) == [(f"{TALL}.", [A]), ("The lamp is white and very bright.", [B])]


def test_a_list_that_pages_cut_up_is_whole_and_ends_before_the_appendix():
    text = (
        f"{TALL} (Dahl et al., 2019; Lund, 2021).\n\nReferences\n\nAnn Berg. 2020. Towers. In Proceedings of the\n\n"
        "Coastal Society.\n\nCarl Dahl, Eva Ost, and\n\nFinn Moe. 2019. Lamps.\n\nIda Lund.\n\n2021. Oil.\n\n"
        "Appendix\n\nThe lamp is white (Berg, 2020)."
    )
    assert found(text) == [
        (f"{TALL}.", ["Carl Dahl, Eva Ost, and Finn Moe. 2019. Lamps.", "Ida Lund. 2021. Oil."]),
        ("The lamp is white.", ["Ann Berg. 2020. Towers. In Proceedings of the Coastal Society."]),
    ]
