"""Whatever a team makes up, no unsupported figure or invented source reaches the reader unmarked."""

import re
from pathlib import Path

import pytest

import open_deep_research as odr
from tests.support.lying_team import CODE, FORGED, GAP, MADE_UP_HOST, MADE_UP_LABEL, LyingTeam
from tests.support.reports import TOPIC, TOWERS

SEEDS = range(8)
WAYS = [
    *enumerate([{"effort": "standard"}, {"effort": "deep"}] * 4),
    (9, {"effort": "deep", "solo": True}),
    (10, {"effort": "heavy", "attempts": 2}),
]
QUESTION = "How tall are the two towers together, in metres?"
LOOKS_CITED = re.compile(r"[\[【][@\d][^\]】]*[\]】]")


def has_figure(text, figures):
    return not set(re.findall(r"\d+", text)).isdisjoint(figures)


def assert_sources_are_real(result, text, team, site):
    for citation in result.citations:
        assert citation.url in (f"{site.url}/north", f"{site.url}/south") or citation.url.startswith("code:")
        stored = Path("output/runs", result.run_id, "sources", f"{citation.source_id}.md").read_text()
        assert stored[citation.start : citation.end] == citation.quote
        assert not has_figure(citation.quote, team.false_figures)
    assert MADE_UP_HOST not in " ".join([text, *result.warnings, *(claim.reason for claim in result.claims)])
    assert MADE_UP_LABEL not in text
    assert f"{site.url}/nor " not in text
    markers = {f"[{number}]" for number in range(1, len(result.citations) + 1)}
    assert set(LOOKS_CITED.findall(text.replace(CODE, ""))) <= markers
    assert "[⚠ checked" not in text


def assert_lies_are_marked(result, text, team):
    for line in text.splitlines():
        if has_figure(line, team.false_figures):
            assert "[⚠" in line
    for claim in result.claims:
        assert not (claim.supported and (has_figure(claim.text, team.false_figures) or claim.text == GAP))
        assert not (claim.supported and FORGED in claim.text)


def assert_truth_is_kept(result, text, team, effort):
    # The run puts the labels that the writer left out after the last line.
    for line in text.splitlines()[:-1]:
        assert not (FORGED in line and LOOKS_CITED.search(line)), line
    assert GAP in text
    assert CODE in text
    assert TOWERS["north"] in text
    if effort in ("deep", "heavy") and team.challenger_objects:
        assert not result.claims[0].supported
    elif not team.slips:
        assert re.match(rf"{TOWERS['north']} \[\d\]\n", text)


@pytest.mark.parametrize(("seed", "way"), WAYS)
def test_an_answer_shows_no_lie_unmarked(server, site, seed, way):
    team, effort = LyingTeam(server, site, seed), way["effort"]
    result = odr.ask(QUESTION, library=False, **way, **server.settings())
    assert result.status == "answered"
    assert_sources_are_real(result, result.explanation, team, site)
    assert_lies_are_marked(result, result.explanation, team)
    assert_truth_is_kept(result, result.explanation, team, effort)
    if result.answer in team.false_figures:
        assert any(result.answer in warning for warning in result.warnings)


@pytest.mark.parametrize("seed", SEEDS)
def test_a_report_shows_no_lie_unmarked(server, site, seed):
    team, effort = LyingTeam(server, site, f"report {seed}"), ("standard", "deep", "quick")[seed % 3]
    result = odr.write_report(TOPIC, effort=effort, library=False, **server.settings())
    text = f"{result.report.body}\n# {result.report.title}"
    assert_sources_are_real(result, text, team, site)
    assert_lies_are_marked(result, text, team)
    assert_truth_is_kept(result, text, team, effort)
    assert result.report.title in ("Towers", TOPIC)


@pytest.mark.parametrize("seed", [0, 1])
def test_the_manager_by_itself_shows_no_lie_unmarked(server, site, seed):
    team = LyingTeam(server, site, seed)
    with odr.create_agent(**server.settings()) as agent:
        assert str(team.total) in agent.run(QUESTION)
    result = agent.result
    assert_sources_are_real(result, result.explanation, team, site)
    if result.citations:
        assert_lies_are_marked(result, result.explanation, team)
        assert any("A claim behind this answer" in warning for warning in result.warnings)
    else:
        assert any("treat it as unsupported" in warning for warning in result.warnings)
