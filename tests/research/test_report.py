import json
import random
import re
import shutil
import sys
from pathlib import Path

import pytest

import open_deep_research as odr
from open_deep_research.citations.statements import statements
from tests.support import scenes
from tests.support.model_server import Said, call, code, error
from tests.support.reports import TOPIC, TOWERS, approve, echo, reflection, script_report
from tests.support.scenes import PROJECT, QUESTION, final, page, script_lookup


@pytest.fixture
def write(server, site):
    script_report(server, site)
    return lambda **settings: odr.write_report(TOPIC, **server.settings(**settings))


def test_a_report_has_checked_claims_a_bibliography_and_the_audits_counts(server, site, write):
    result = write(language="German", length="short")
    assert (result.status, result.warnings) == ("answered", [])
    assert result.answer.startswith(f"# Towers\n\n{TOWERS['north']} [1]\n\n{TOWERS['south']} [2]")
    assert [(claim.status, claim.citations) for claim in result.claims] == [("supported", [1]), ("supported", [2])]
    for part in (
        "Only lighthouses",
        f"{site.url}/south",
        result.citations[0].retrieved_at[:4],
        "2 claims: 2 supported",
    ):
        assert part in result.answer
    assert "about 400 words of Markdown, in German" in server.seen_by("report")[0].text
    assert all(("north" in p.text) != ("south" in p.text) for p in server.seen_by("researcher"))


def dishonest(prompt):
    north, south = prompt.label("north tower is"), prompt.label("south tower is")
    return f"""## The 77 towers

{TOWERS["north"]} {north} The keeper was a famous poet [@zzzzzzz]. Its lamp is green [2].
The south tower is 82 metres tall {south}. It is called “the pride of the coast” {south}.

- The roof is copper, says [a survey](https://made.example/roof).
- The stairs are haunted.

| Tower | Metres |
|---|---|
| north | 41 {north} |
| south | 29 {south} |
| west | 12 |

![Tracking](https://made.example/pixel.png)
"""


@pytest.mark.parametrize("effort", ["quick", "standard"])
def test_nothing_invented_altered_or_uncited_reaches_the_reader_unmarked(server, write, effort):
    server.script(report=dishonest)
    result = write(effort=effort)
    body = result.report.body
    assert "made.example" not in result.answer
    assert "zzzzzzz" not in body
    for marked in ("poet.", "green.", "a survey.", "haunted.", "| west | 12"):
        assert f"{marked} [⚠ uncited]" in body
    for altered in ("77 towers", "82 metres tall [2].", "coast” [2].", "| south | 29 [2]"):
        assert f"{altered} [⚠ disputed" in body
    assert f"{TOWERS['north']} [1] The" in body
    assert "| north | 41 [1] |" in body
    assert {claim.status for claim in result.claims} >= {"disputed", "unchecked"}
    assert any(claim.supported for claim in result.claims) == (effort == "standard")


def test_claims_that_fail_are_rewritten_and_checked_again(server, write):
    server.script(
        report=lambda p: (
            f"The north tower is 14 metres tall {p.label('north tower is')}.\n\n- It is haunted.\n- It is red."
        ),
        repair=lambda p: (
            f"1: The north tower is 41 metres tall {p.label('was lit in 1871')}.\n2: DELETE\n3: It is 9 m wide."
        ),
    )
    result = write()
    assert result.report.body.startswith("The north tower is 41 metres tall [1].\n\n- It is 9 m wide. [⚠ uncited]")
    assert "rewrote 2 that failed at first" in result.report.audit


def test_only_a_real_check_makes_a_claim_supported(server, write, quick_retries):
    server.script(check=error(500, "Down"))
    result = write()
    assert {claim.status for claim in result.claims} == {"unchecked"}
    assert result.report.body.count("[⚠ unchecked]") == 2


def test_a_gap_is_found_and_filled_for_a_bounded_number_of_rounds(server, site, write):
    server.script(reflect=[reflection(["east tower: is there one?"]), reflection(["guide books: what do they say?"])])
    events = []
    assert TOWERS["east"] in write(on_event=events.append).answer
    assert sorted(request.path for request in site.requests) == ["/east", "/north", "/south"]
    assert any(event.span == "planner-1/gap-filler-1" for event in events)


def test_a_conflict_is_shown_with_both_sources_even_if_the_writer_leaves_it_out(server, site):
    script_report(server, site, ["north", "guide"])
    server.script(
        reflect=lambda p: reflection(conflicts=[f"It is 41 metres {p.label('41')} or 44 metres {p.label('44')}."]),
        report=lambda prompt: echo(prompt).split("\n\n")[0],
    )
    result = odr.write_report(TOPIC, **server.settings())
    assert "## Where sources disagree\n\n- It is 41 metres [1] or 44 metres [2]." in result.report.body
    assert [citation.url for citation in result.citations] == [f"{site.url}/north", f"{site.url}/guide"]
    assert result.claims[-1].sources == 2


def test_copies_of_one_text_count_as_one_source(server, site):
    script_report(server, site, ["north", "mirror"])
    site.add("/mirror", page(TOWERS["north"], title="About north"))
    server.script(report=lambda p: TOWERS["north"] + "".join(set(re.findall(r"\[@\w+\]", p.last))))
    [claim] = odr.write_report(TOPIC, **server.settings()).claims
    assert (claim.citations, claim.sources) == ([1, 2], 1)


def test_a_failed_researcher_is_disclosed(server, write, quick_retries):
    server.before = lambda prompt: prompt.task.startswith("south") and error(500, "Down")
    result = write()
    assert result.status == "partial"
    assert "south tower: what is known?” is incomplete" in result.answer


def test_a_report_that_was_cut_off_is_continued(server, write):
    server.script(report=[Said("The north tower is 41 me", cut_off=True), lambda p: f"tres tall {p.label('1871')}."])
    assert write().report.body.startswith("The north tower is 41 metres tall [1].")


def test_a_plan_in_the_wrong_form_is_asked_for_again_and_then_done_without(server, site, write):
    site.add("/The", page(TOWERS["east"]))
    server.script(scope="I would rather not.")
    result = write()
    assert (len(server.seen_by("scope")), TOWERS["east"] in result.answer) == (2, True)
    assert "as a whole" in result.warnings[0]


def test_the_managers_chart_and_figures_go_into_the_report(server, write):
    draw = "from matplotlib.pyplot import *\nbar(['n', 's'], [41, 28])\nsavefig('my heights.png')\nprint((41 + 28) * 3)"
    server.script(
        reflect=reflection(analysis="Chart the heights."),
        manager=[code(draw), code("final_answer('Drawn.')")],
        report=lambda prompt: f"Together they have 207 steps {prompt.label('207')}.",
    )
    result = write()
    assert result.report.body.startswith("Together they have 207 steps [1].\n\n![](my_heights.png)")
    assert (result.citations[0].url[:5], result.citations[0].quote) == ("code:", "207")
    assert "data:image/png;base64," in odr.export(result, "report.html").read_text()


@pytest.mark.parametrize(("verdict", "status"), [("DISPUTED", "disputed"), ("STANDS", "supported")])
def test_a_verifier_looks_for_evidence_against_a_deep_answer(server, site, verdict, status):
    url, guide = script_lookup(server, site), site.add("/guide", page(TOWERS["guide"]))

    def researcher(prompt):
        if not prompt.task.startswith("Try to refute"):
            return scenes.report(prompt) if prompt.turn else call("visit_page", url=url)
        if not prompt.turn:
            return [call("visit_page", url=re.search(r"\[@\w+\]", prompt.task)[0]), call("visit_page", url=guide)]
        assert scenes.FACT in prompt.texts[-2]
        return call("final_answer", answer=f"{verdict}. A guidebook says 44 metres {prompt.label('guidebook')}.")

    server.script(researcher=researcher, check=approve)
    result = odr.ask(QUESTION, effort="deep", verifier_model="openai/sceptic", **server.settings())
    assert (result.answer, [claim.status for claim in result.claims]) == ("41", [status])
    assert ("[⚠ disputed: A guidebook says 44 metres] [2]" in result.explanation) == (status == "disputed")
    assert bool(result.warnings) == (status == "disputed")
    assert sum(prompt.body["model"] == "sceptic" for prompt in server.prompts) == 3


def test_a_verdict_counts_although_its_explanation_is_in_the_message(server, site):
    url, guide = script_lookup(server, site), site.add("/guide", page(TOWERS["guide"]))

    def researcher(prompt):
        is_verifier = prompt.task.startswith("Try to refute")
        if not prompt.turn:
            return call("visit_page", url=guide if is_verifier else url)
        if not is_verifier:
            return scenes.report(prompt)
        return Said(
            f"A guidebook says 44 metres {prompt.label('guidebook')}.", [call("final_answer", answer="DISPUTED")]
        )

    server.script(researcher=researcher, check=approve)
    [claim] = odr.ask(QUESTION, effort="deep", **server.settings()).claims
    assert claim.status == "disputed"
    assert claim.challenge == "refuted"


def test_heavy_mode_prefers_a_supported_minority_to_an_unsupported_majority(server, site):
    url = script_lookup(server, site)

    def attempt(prompt):
        if "Earlier attempts differ" in prompt.task or prompt.task.startswith("Try"):
            return call("final_answer", answer="STANDS")
        if "rarest clue" not in prompt.task:
            return call("final_answer", answer="Everyone knows it [@aaaaaaa].\nANSWER: 90")
        if "round 2" in prompt.task:
            return call(
                "final_answer", answer=f"It is 41 metres tall {re.search(r'.@.{8}', prompt.task)[0]}.\nANSWER: 41"
            )
        return scenes.report(prompt) if prompt.turn else call("visit_page", url=url)

    # This writer would follow the majority if it were shown it.
    server.script(
        researcher=attempt, check=approve, writer=lambda p: "FINAL ANSWER: 90" if "answered 90" in p.last else final(p)
    )
    result = odr.ask(QUESTION, effort="heavy", **server.settings())
    assert (result.answer, result.attempts, result.agreement) == ("41", ["90", "41", "90"], 0.333)
    assert result.explanation.endswith("1 of 3 independent attempts gave this answer.")
    [second_round] = [prompt for prompt in server.prompts if "round 2" in prompt.task]
    assert (len(second_round.texts), "Ships pass" in second_round.text, "90" in second_round.task) == (2, False, False)
    assert any("Earlier attempts differ" in prompt.task for prompt in server.prompts)
    assert odr.replay(result.run_id).explanation == result.explanation


def test_heavy_attempts_get_the_attachment_and_nothing_of_each_others(server):
    Path("tides.txt").write_text("High water is at noon.")
    look = "import os; print('Files:', os.listdir(), open('tides.txt').read())"
    leave = "open('guess.txt', 'w').write('x'); open('tides.txt', 'w').write('spoilt'); print('Puffins:', 6 * 7)"
    turns = [call("run_python", code=look), call("search_sources", query="Puffins"), call("run_python", code=leave)]
    server.script(
        researcher=lambda prompt: [*turns, call("final_answer", answer="ANSWER: noon")][prompt.turn],
        writer="FINAL ANSWER: noon",
    )
    result = odr.ask("When is high water?", effort="heavy", researchers=1, **server.settings(files=["tides.txt"]))
    seen = [prompt.text for prompt in server.seen_by("researcher") if prompt.turn == 2]
    assert len(seen) == 3
    assert all("Files: ['tides.txt'] High water" in text and "Puffins: 42" not in text for text in seen)
    assert odr.replay(result.run_id).warnings == result.warnings


@pytest.mark.parametrize("ending", ["\nANSWER: 41 metres", "\n**Answer:** 41", "\n**ANSWER**: 41", " So ANSWER: 41"])
def test_heavy_attempts_that_agree_in_other_words_need_one_round(server, ending):
    server.script(researcher=call("final_answer", answer=f"Known.{ending}"), writer="FINAL ANSWER: 41")
    result = odr.ask(QUESTION, effort="heavy", **server.settings(web=False))
    assert (result.agreement, len(server.seen_by("researcher"))) == (1, 3)


def test_the_audit_keeps_data_and_code_and_cleans_the_plans_words(server, write):
    sample = '```python\nget("http://localhost:8000/api")\n```'
    plan = {"title": "The 900 m towers", "assumptions": ["As at www.made-up.example/a"], "subtopics": ["north tower"]}
    server.script(
        scope=json.dumps(plan),
        report=lambda p: f"{echo(p)}\n\nWhales built it.\n\n{sample}\n\nWhy is steps[0] in the array [1, 2]?",
        repair="1: **DELETE**.",
    )
    report = write().report
    assert report.title == TOPIC
    assert [text for text in ("DELETE", "Whales", "made-up") if text in report.body] == []
    assert f"{sample}\n\nWhy is steps[0] in the array `[1, 2]`?" in report.body


def test_a_report_resumes_and_replays(server, write):
    server.script(reflect=lambda prompt: reflection([] if "1950" in prompt.last else ["east tower?"]))
    whole = write(effort="deep")
    assert odr.replay(whole.run_id).answer == whole.answer
    lines = Path("output/runs", whole.run_id, "events.jsonl").read_text().splitlines(keepends=True)
    for number in range(1, len(lines), 5):
        copy = shutil.copytree(Path("output/runs", whole.run_id), f"cut-{number}", ignore=lambda *_: ["result.json"])
        Path(copy, "events.jsonl").write_text("".join(lines[:number]))
        calls = server.replies
        assert odr.resume(copy).report == whole.report
        assert server.replies - calls == sum('"type": "model_called"' in line for line in lines[number:])


def test_the_command_lets_the_user_edit_the_plan_writes_a_file_and_rechecks_it(server, site, monkeypatch):
    script_report(server, site, ["north", "south", "guide"])
    edit = "import sys, pathlib; p = pathlib.Path(sys.argv[1]); p.write_text(p.read_text().replace('guide', 'east'))"
    monkeypatch.delenv("VISUAL", raising=False)
    monkeypatch.setenv("EDITOR", f'{sys.executable} -c "{edit}"')
    done = scenes.odr("report", TOPIC, "--review-plan", "-o", "towers.docx", *server.flags())
    assert (done.returncode, done.stdout) == (0, ""), done.stderr
    assert TOWERS["east"] in odr.MarkdownConverter().convert("towers.docx").text_content

    site.add("/north", page(TOWERS["north"].replace("41", "43"), title="About north"))
    del site.pages["/east"]
    [run] = Path("output/runs").iterdir()
    changed, gone = json.loads(scenes.odr("runs", "recheck", run.name, "--json").stdout)
    assert (changed["status"], changed["claims"], "43 metres" in changed["now"]) == ("changed", [TOWERS["north"]], True)
    assert (gone["status"], gone["claims"]) == ("gone", [TOWERS["east"]])


def test_a_file_that_cannot_be_written_is_refused_before_any_research(server):
    done = scenes.odr("report", TOPIC, "-o", "report.xyz", *server.flags())
    assert (done.returncode, server.prompts) == (2, [])


def test_the_embedded_model_gives_a_briefing_of_quotations():
    result = odr.write_report("Ilse Varrick", docs=PROJECT / "data/sample")
    assert "a briefing of quotations" in result.answer
    assert {Path(citation.url).name for citation in result.citations} == {"history.md", "lighthouse.html"}
    assert "> Ilse Varrick" in result.report.body


@pytest.mark.parametrize("seed", range(30))
def test_every_word_outside_code_is_in_exactly_one_statement(seed):
    pieces = [
        "word",
        "Word",
        ". ",
        "。",
        " ",
        "\n",
        "\n\n",
        "\n- ",
        "\n> ",
        "\n# ",
        " [@abcdefg]",
        "|",
        "\n|word|word|\n|-|-|\n",
    ]
    text = "".join(random.Random(seed).choices(pieces, k=80))
    spans = [(each.start, each.end) for each in statements(text)]
    assert all(sum(start <= word.start() < end for start, end in spans) == 1 for word in re.finditer("[Ww]ord", text))
