import re
from pathlib import Path

import pytest

import open_deep_research as odr
from open_deep_research.memory.run_graph import graph_of_result
from tests.support import scenes
from tests.support.model_server import Said, call
from tests.support.reports import TOPIC, TOWERS, approve, echo, script_report
from tests.support.scenes import QUESTION, page, script_lookup

OBJECTION = "A guidebook says 44 metres LABEL."


@pytest.fixture
def write(server, site):
    script_report(server, site)
    return lambda **settings: odr.write_report(TOPIC, **server.settings(library=False, **settings))


def judging(**verdicts):
    """A verifier that gives a claim the verdict of the first of these words in it, and else supports it."""

    def reply(prompt):
        claims = re.findall(r"^Claim (\d+): (.*)", prompt.last, re.MULTILINE)
        said = ((n, next((v for word, v in verdicts.items() if word in claim), "supported")) for n, claim in claims)
        return "\n".join(f"{number}: {verdict} | As the evidence shows." for number, verdict in said)

    return reply


@pytest.mark.parametrize(
    ("message", "arguments", "status", "ruling"),
    [
        ("", {"answer": OBJECTION, "verdict": "DISPUTED"}, "disputed", "refuted"),
        (OBJECTION, {"answer": "DISPUTED"}, "disputed", "refuted"),
        (OBJECTION, {"verdict": "disputed"}, "disputed", "refuted"),
        ("", {"answer": f"{OBJECTION}\n\n**Verdict:** Disputed"}, "disputed", "refuted"),
        ("DISPUTED", {"answer": OBJECTION}, "disputed", "refuted"),
        ("", {"answer": "Nowhere is it DISPUTED by name.", "verdict": "STANDS"}, "supported", "stands"),
        ("", {"verdict": "STANDS"}, "supported", "stands"),
        ("A guidebook says 44 metres.", {"answer": "DISPUTED"}, "unchecked", None),
        ("", {"answer": OBJECTION}, "unchecked", None),
        ("", {"answer": "It stands on a rock, and is not DISPUTED."}, "unchecked", None),
        ("", {"answer": "STANDS or DISPUTED? I cannot tell."}, "unchecked", None),
        ("", {"answer": f"DISPUTED. {OBJECTION}", "verdict": "STANDS"}, "unchecked", None),
    ],
)
def test_a_challenge_that_cannot_be_read_leaves_the_claim_unchecked(server, site, message, arguments, status, ruling):
    url, guide = script_lookup(server, site), site.add("/guide", page(TOWERS["guide"]))

    def researcher(prompt):
        is_verifier = prompt.task.startswith("Try to refute")
        if not prompt.turn:
            return call("visit_page", url=guide if is_verifier else url)
        if not is_verifier:
            return scenes.report(prompt)
        cited = {name: text.replace("LABEL", prompt.label("guidebook")) for name, text in arguments.items()}
        return Said(message.replace("LABEL", prompt.label("guidebook")), [call("final_answer", **cited)])

    server.script(researcher=researcher, check=approve)
    result = odr.ask(QUESTION, effort="deep", library=False, **server.settings())
    assert [(claim.status, claim.challenge) for claim in result.claims] == [(status, ruling)]
    assert bool(result.warnings) == (f"[⚠ {status}" in result.explanation) == (status != "supported")
    assert (status == "disputed") == (result.claims[0].reason == "A guidebook says 44 metres.")
    [final] = [tool["function"] for tool in server.prompts[-1].body["tools"] if "final_answer" in str(tool)]
    assert final["parameters"]["properties"]["verdict"]["enum"] == ["STANDS", "DISPUTED"]


def test_a_verdict_that_cannot_be_read_is_a_warning_and_deletes_nothing(server, write):
    server.script(report=lambda p: f"{echo(p)}\n\nNo builder was found.", check="All fine.", repair="1: DELETE")
    result = write()
    assert {claim.status for claim in result.claims} == {"unchecked"}
    assert result.warnings == ["2 claims could not be checked. The verifier gave no clear verdict."]
    assert "No builder was found. [⚠ uncited]" in result.report.body


def test_gaps_and_caveats_stay_and_the_count_shows_what_was_removed(server, write):
    def report(prompt):
        north = prompt.label("north tower is")
        return (
            f"The research did not find why the north tower was lit. {TOWERS['north']} {north}\n\n"
            f"Für 2024 fehlen Zahlen.\n\nOnly one page gives this height {north}.\n\nWhales built it.\n\n"
            "The research did not find why it has 317 steps."
        )

    server.script(
        report=report,
        check=judging(find="caveat", fehlen="caveat", Only="caveat", Whales="fact"),
        repair="\n".join(f"{number}: DELETE (no passage says so)" for number in range(1, 9)),
    )
    result = write()
    assert result.report.body.split("\n\n## Assumptions")[0].replace("\n\n\n", "\n\n").split("\n\n") == [
        f"The research did not find why the north tower was lit. {TOWERS['north']} [1]",
        "Für 2024 fehlen Zahlen.",
        "Only one page gives this height [1].",
        "The research did not find why it has 317 steps. [⚠ unchecked]",
    ]
    assert [claim.text for claim in result.claims if claim.supported] == [TOWERS["north"]]
    assert result.report.audit.startswith(
        "3 claims: 1 supported, 0 partly supported, 0 disputed, 1 unchecked, and 1 removed for lack of support."
    )
    assert "leaves out 3 sentences" in result.report.audit
    assert result.report.removed_claims == 1


@pytest.mark.parametrize("effort", ["quick", "standard"])
def test_the_verifier_has_the_last_word_on_a_figure_in_a_report_or_its_headings(server, write, effort):
    def report(prompt):
        both = prompt.label("north tower is") + prompt.label("south tower is")
        return f"## A tower 13 metres taller\n\nThe north tower is 13 metres taller {both}. It is 97 wide {both}."

    server.script(report=report, check=judging(wide="not found"))
    result = write(effort=effort)
    assert result.report.body.startswith(
        "## A tower 13 metres taller\n\nThe north tower is 13 metres taller [1][2]. It"
    )
    assert [claim.status for claim in result.claims] == ["supported", "disputed"]


@pytest.mark.parametrize(
    ("explanation", "answer", "calls", "marks", "warnings"),
    [
        ("It is 41 metres tall LABEL.", "41", 0, 0, 0),
        ("It is 41 metres tall LABEL. It is 153 years old in the year asked about.", "41", 1, 0, 0),
        ("It is 97 metres tall LABEL.", "97", 1, 1, 1),
        ("It is 41 metres tall LABEL.", "97", 1, 0, 1),
    ],
)
def test_a_standard_answer_pays_for_a_check_only_of_figures_from_nowhere(
    server, site, explanation, answer, calls, marks, warnings
):
    script_lookup(server, site)
    server.script(
        writer=lambda p: f"{explanation.replace('LABEL', p.label('41 metres'))}\nFINAL ANSWER: {answer}",
        check=judging(**{"97": "contradicted"}),
    )
    result = odr.ask(QUESTION, library=False, **server.settings())
    assert len(server.seen_by("check")) == calls
    assert result.explanation.count("[⚠ disputed") == marks
    assert len(result.warnings) == warnings
    assert odr.replay(result.run_id).explanation == result.explanation


def test_a_quick_answer_is_screened_and_a_marked_sentence_stays_out_of_its_graph(server):
    Path("light.txt").write_text(f"{scenes.FACT} Ilse Varrick designed Marrow Point.")
    invented = "Ilse Varrick founded Marrow Point in 1955"
    server.script(writer=lambda p: f"{invented} {p.label('41 metres')}.\nFINAL ANSWER: 41", check=approve)
    result = odr.ask(QUESTION, effort="quick", files=["light.txt"], web=False, library=False, **server.settings())
    assert result.explanation == f"{invented} [1]. [⚠ disputed: The evidence lacks 1955]"
    assert "founded" not in str(graph_of_result(result).edges)
    unmarked = result.model_copy(update={"explanation": f"{invented} [1]."})
    assert "founded" in str(graph_of_result(unmarked).edges)
