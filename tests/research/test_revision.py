import json
import random
import re
import shutil
from pathlib import Path

import pytest

import open_deep_research as odr
from open_deep_research.cli.main import main
from open_deep_research.research.strategies.report.revision.sections import joined, split
from tests.support.model_server import call, code, error
from tests.support.reports import TOPIC, TOWERS, reflection
from tests.support.revisions import GUIDE, edits, given_section, run_folder, script_first_version, with_guide

RELEASED = Path(__file__).parents[1] / "formats/1/report-run"
CHART = "import matplotlib.pyplot as plt\nplt.bar([1, 2], [41, 28])\nplt.savefig('heights.png')\nfinal_answer('Drawn')"


@pytest.fixture
def first(server, site):
    script_first_version(server, site)
    result = odr.write_report(TOPIC, **server.settings(library=False))
    server.prompts.clear()
    return result


def sections(result):
    """Each section's text, with every marker replaced by the place that it cites."""

    def place(marker):
        citation = result.citations[int(marker[1]) - 1]
        return f"<{citation.source_id}:{citation.start}:{citation.end}>"

    return {each.heading: re.sub(r"\[(\d+)\]", place, each.text) for each in split(result.report.body)}


def verdicts(result):
    return {c.text: (c.status, c.reason, [result.citations[n - 1] for n in c.citations]) for c in result.claims}


def test_one_section_changes_and_the_rest_keeps_its_bytes_citations_and_verdicts(server, site, first):
    folder = run_folder(first.run_id)
    stored = {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}
    second = odr.revise_report(first.run_id, GUIDE)
    assert (second.status, second.warnings) == ("answered", [])
    old, new = sections(first), sections(second)
    assert list(old) == list(new)
    assert [name for name in old if old[name] != new[name]] == ["North"]
    assert new["North"].startswith(old["North"].rstrip())
    assert "[⚠ disputed" in new["North"]
    assert "The east tower was pulled down in 1950 [3]." in first.report.body
    assert "The east tower was pulled down in 1950 [4]." in second.report.body
    assert verdicts(second) == verdicts(first) | {TOWERS["guide"]: ("supported", "Fine.", [second.citations[2]])}
    assert [each.role for each in server.prompts] == ["edits", "researcher", "researcher", "section", "check"]
    assert re.findall(r"^Claim \d+", server.seen_by("check")[0].last, re.MULTILINE) == ["Claim 1"]
    assert second.revision.summary == "1 section changed, and 4 kept word for word."
    [changed] = [each for each in second.revision.sections if each.change != "kept"]
    assert [line.text for line in changed.lines if line.change != "kept"] == [f"{TOWERS['guide']} [3]"]
    assert {path: path.read_bytes() for path in stored} == stored


def test_a_version_stands_alone_replays_and_can_be_revised_again(server, first):
    second = odr.revise_report(first.run_id, GUIDE)
    shutil.rmtree(run_folder(first.run_id))
    assert odr.replay(second.run_id).answer == second.answer
    server.script(edits=edits(action="remove", section="Section 4"))
    third = odr.revise_report(second.run_id, "Drop the east tower")
    assert (third.revision.of, third.revision.version, third.revision.topic) == (second.run_id, 3, TOPIC)
    assert sections(third) == {name: text for name, text in sections(second).items() if name != "East"}
    assert [each.title for each in third.citations] == ["About north", "About south", "About guide"]
    assert len(third.claims) == len(second.claims) - 1
    assert "1 section removed" in third.report.audit
    assert odr.write_report(TOPIC, follows=third.run_id).revision is None


def test_a_failed_revision_resumes_without_paying_again(server, first):
    server.script(section=[error(400, "Down for repairs"), with_guide])
    failed = odr.revise_report(first.run_id, GUIDE)
    assert (failed.status, failed.report) == ("failed", None)
    assert TOWERS["guide"] in odr.resume(failed.run_id).answer
    assert (len(server.seen_by("edits")), len(server.seen_by("researcher"))) == (1, 2)


@pytest.mark.parametrize(
    "stub",
    [
        "## North\n\n[The rest of this section is unchanged.]",
        "## North",
        "I have revised the section as you asked, and kept every other sentence and its citations just as they were.",
        lambda prompt: f"## North\n\n… {TOWERS['guide']} {prompt.label('guidebook')}",
    ],
)
def test_a_stub_leaves_the_section_as_it_was_and_says_so(server, first, stub):
    server.script(section=stub)
    second = odr.revise_report(first.run_id, GUIDE)
    assert (second.status, second.report.body) == ("partial", first.report.body)
    assert second.warnings[0].startswith("The section “North” is as it was")
    assert "could not be used" in server.seen_by("section")[1].last


@pytest.mark.parametrize(
    "wrapping",
    [
        "Here is the revised section:\n\n{}",
        "Sure!\n```markdown\n{}\n```\nAnything else?",
        "# Towers\n\nTwo towers.\n\n{}\n\n## Heights\n\nAs before.\n\n## East\n\nGone.",
    ],
)
def test_only_the_sections_own_part_of_a_reply_is_used(server, first, wrapping):
    wanted = odr.revise_report(first.run_id, GUIDE)
    server.script(section=lambda prompt: wrapping.format(with_guide(prompt)))
    assert odr.revise_report(first.run_id, GUIDE).report.body == wanted.report.body


def test_a_new_section_goes_in_its_place_and_is_audited(server, first):
    server.script(
        edits=edits(action="add", section=2, heading="Guides", research="guide book: what does it say?"),
        section=lambda prompt: f"A guidebook gives the north tower as 99 metres tall {prompt.label('guidebook')}.",
    )
    second = odr.revise_report(first.run_id, "Add a section on guidebooks")
    assert list(sections(second)) == ["", "North", "Guides", "Heights", "East", "Assumptions"]
    assert "[⚠ disputed: The evidence lacks 99" in sections(second)["Guides"]
    assert sections(first).items() < sections(second).items()


@pytest.mark.parametrize(
    ("plan", "warning", "is_whole"),
    [
        ([], "The report is unchanged", True),
        ([{"action": "change", "section": 17}], "has no section “17”", True),
        ([{"action": "remove", "section": number} for number in range(1, 6)], "none was removed", True),
        ([{"action": "remove", "section": number} for number in (2, 3, 4)], "of the length of the one before", False),
    ],
)
def test_a_plan_that_does_nothing_or_too_much_is_not_silent(server, first, plan, warning, is_whole):
    server.script(edits=json.dumps({"edits": plan}))
    second = odr.revise_report(first.run_id, "Tidy it")
    assert warning in second.warnings[0]
    assert (second.report.body == first.report.body) == is_whole


def test_a_section_may_shrink_if_that_is_asked_for(server, first):
    server.script(
        edits=edits(action="shorten", section="Heights"),
        section=lambda prompt: given_section(prompt).rpartition("\n| south")[0],
    )
    second = odr.revise_report(first.run_id, "Drop the south tower from the table")
    assert (second.warnings, server.seen_by("check")) == ([], [])
    assert "| north | 41 [1] |\n\n## East" in second.report.body


def test_charts_and_computations_survive_and_their_inputs_are_renumbered(server, site):
    script_first_version(server, site)
    written = next(server.scripts["report"])
    server.script(
        reflect=reflection(analysis="Compare the heights"),
        manager=code(f"print('Difference in metres:', 41 - 28)\n{CHART}"),
        report=lambda p: written(p).replace(
            "## East", f"They differ by 13 metres {p.label('Difference in')}.\n\n![Heights](heights.png)\n\n## East"
        ),
    )
    first = odr.write_report(TOPIC, **server.settings(library=False))
    server.script(
        edits=edits(action="change", section=3, research=["guide book: what does it say?"]),
        section=lambda p: given_section(p).replace(
            "![Heights](heights.png)", f"{TOWERS['guide']} {p.label('guidebook')}"
        ),
    )
    second = odr.revise_report(first.run_id, GUIDE)
    assert second.report.figures == first.report.figures != []
    server.script(edits=json.dumps({"edits": [{"action": "remove", "section": number} for number in (1, 2)]}))
    for result in (first, second, odr.revise_report(second.run_id, "Keep the table only")):
        [computed] = [each for each in result.citations if each.code]
        assert {result.citations[n - 1].title for n in computed.inputs} == {"About north", "About south"}
        assert sum("Its inputs" in note for note in computed.notes) == 1


def test_a_revision_can_draw_a_chart(server, first):
    server.script(
        edits=edits(action="change", section=3, analysis="Chart the heights"),
        manager=code(CHART),
        section=given_section,
    )
    second = odr.revise_report(first.run_id, "Add a chart of the heights")
    [figure] = second.report.figures
    assert f"]({figure.name})" in sections(second)["Heights"]


def test_a_guided_model_gives_facts_and_cannot_delete_more_than_it_adds(server, first):
    def facts(prompt):
        fact = {"fact": TOWERS["guide"], "label": prompt.label("guidebook").strip("[@]")}
        return json.dumps({"facts": [fact], "delete": ["2", "1", "9"]})

    second = odr.revise_report(first.run_id, GUIDE)
    server.script(edits=edits(action="change", section="1. Opening", heading="Opening", research=[]), section=facts)
    server.script(check='{"verdict": "supported"}')
    third = odr.revise_report(second.run_id, "Open with the guidebook's height", guided="on")
    assert server.seen_by("edits")[-1].schema
    assert server.seen_by("section")[-1].schema
    assert re.match(rf"{TOWERS['north'][:-1]} \[1\]\. {TOWERS['guide'][:-1]} \[2\]\.", third.report.body)
    assert list(sections(third).values())[1:] == list(sections(second).values())[1:]


def test_a_report_of_the_release_can_be_revised(server, site, tmp_path):
    script_first_version(server, site)
    shutil.copytree(RELEASED, folder := tmp_path / "old/runs/20261225-113344-c83c7d")
    server.script(edits=edits(action="change", section=1, research=["guide book: what does it say?"]))
    second = odr.revise_report(folder, GUIDE, **server.settings(output_dir=tmp_path / "old"))
    assert [claim.text for claim in second.claims] == list(TOWERS.values())
    assert second.report.body.startswith(f"{TOWERS['north']} [1]\n\n{TOWERS['south']} [2]\n\n{TOWERS['east']} [3]")
    assert len(re.findall(r"^Claim \d+", server.seen_by("check")[0].last, re.MULTILINE)) == 1


def test_continuing_a_report_with_an_instruction_revises_it(server, first):
    server.script(scope='{"is_revision": true}')
    second = odr.write_report(GUIDE, follows=first.run_id)
    assert second.revision.of == first.run_id
    assert sections(second)["Heights"] == sections(first)["Heights"]
    assert odr.replay(second.run_id).answer == second.answer


def test_if_the_planner_misses_that_the_new_report_does_not_pass_for_the_old(server, first):
    server.script(report=lambda prompt: f"{TOWERS['north']} {prompt.label('north tower is')}")
    second = odr.write_report(GUIDE, follows=first.run_id)
    assert second.report.title != first.report.title
    assert f"odr runs revise {first.run_id}" in second.warnings[0]


def test_the_command_prints_the_report_and_the_difference(first, capsys):
    assert main(["runs", "revise", first.run_id[-6:], GUIDE, "--quiet"]) == 0
    shown = capsys.readouterr()
    assert shown.out.startswith("# Towers\n")
    assert f"Changed: North\n+ {TOWERS['guide']} [3]\n" in shown.err
    main(["runs", "show", first.run_id, "--json"])
    [later] = json.loads(capsys.readouterr().out)["revised_in"]
    main(["runs", "show", later])
    assert f"Version 2, from run {first.run_id}" in capsys.readouterr().err


def test_what_cannot_be_revised_is_refused_before_a_run_is_made(server, first):
    server.script(
        manager=code("final_answer('41')"), researcher=call("final_answer", answer="41"), writer="FINAL ANSWER: 41"
    )
    answer = odr.ask("How tall?", **server.settings())
    for run_id, instruction, options, message in [
        (first.run_id, " ", {}, "instruction is empty"),
        (first.run_id, GUIDE, {"model_id": "embedded"}, "name a model with --model-id"),
        (answer.run_id, GUIDE, {}, "has no report"),
        ("nothing", GUIDE, {}, "There is no run"),
    ]:
        with pytest.raises(odr.SetupError, match=message):
            odr.revise_report(run_id, instruction, **options)
    assert len(list(run_folder(first.run_id).parent.glob("*/events.jsonl"))) == 2


def test_sections_join_to_the_same_bytes_and_never_start_in_code():
    lines = ["## A", "### B", "# C", "", "Text [1].", "| a | b |", "```\n## hidden\n```", "  ", "##x", "- item"]
    chance = random.Random(5)
    for _ in range(300):
        body = "\n".join([*chance.choices(lines, k=chance.randrange(12)), "End."])
        assert joined(split(body)) == body
        assert "hidden" not in [each.heading for each in split(body)]


def test_a_removed_section_is_always_named_with_the_run_that_has_it(server, first):
    server.script(edits=edits(action="remove", section="East"))
    [warning] = odr.revise_report(first.run_id, GUIDE).warnings
    assert "“East” was removed" in warning
    assert first.run_id in warning
