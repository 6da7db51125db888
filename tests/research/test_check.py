"""`odr check`: someone else's text, held to the sources that it cites."""

import json
import re
import subprocess
from pathlib import Path
from urllib.request import urlopen

import pytest

import open_deep_research as odr
from open_deep_research.search.base import Hit
from tests.support.dashboard import dashboard
from tests.support.files import word_parts, zipped
from tests.support.model_server import error
from tests.support.scenes import FACT, filler, odr_command, page
from tests.support.search_fakes import FakeSearxng

LAMP = "The lamp of the lighthouse is white."
SAID = {
    "41 metres": "supported | it gives the height",
    "52 metres": 'contradicted | it is 41 metres | "41 metres tall"',
    "granite": "partly supported | nothing on granite",
    "keeper": "not found | nothing on a keeper",
}


def verdicts(prompt):
    """Answer by the claim's words, and find support only in evidence that was shown."""
    evidence, lines = prompt.last.partition("Claim 1:")[0], []
    for number, claim, names in re.findall(r"^Claim (\d+): (.*)\nEvidence for it: (.*)", prompt.last, re.MULTILINE):
        said = next((said for words, said in reversed(SAID.items()) if words in claim), "not found | nothing")
        if names == "none":
            said = "no fact" if "hope" in claim else "fact"
        lines.append(f"{number}: {said if names == 'none' or '41 metres' in evidence else 'not found | nothing'}")
    return "\n".join(lines)


@pytest.fixture
def url(server, site):
    server.script(check=verdicts)
    return site.add("/light", page(*filler(12), f"Ships pass daily. {FACT} {LAMP}", *filler(12, "pier")))


def findings(result):
    return [claim.finding for claim in result.claims]


def written(name, text):
    (path := Path(name)).parent.mkdir(exist_ok=True)
    path.write_text(text, encoding="utf-8")
    return path


def test_each_claim_gets_its_finding_and_quote(server, site, url):
    text = (
        f"{FACT[:-1]} [1]. The lighthouse is 52 metres tall [1]. The granite lighthouse is 41 metres tall [1].\n"
        "The lighthouse has a keeper [1]. The pier is old [2]. The door is red [3]. I hope that this helps you.\n\n"
        f"## References\n\n1. {url}\n2. {site.url}/gone"
    )
    result = odr.check_file(written("answer.md", text), **server.settings())
    assert findings(result) == [
        *("supported", "contradicted", "partly supported", "not stated", "source missing", "source missing")
    ]
    assert [result.citations[claim.citations[0] - 1].quote for claim in result.claims[:2]] == [FACT, FACT]
    assert result.claims[0].references == [url]
    assert "404" in result.claims[4].reason
    assert "[3]" in result.claims[5].reason
    assert result.status == "answered"
    assert result.answer.index("## Contradicted") < result.answer.index("## Supported")
    assert [request.path for request in site.requests].count("/light") == 1


def test_a_word_file_on_standard_input_is_checked_exported_and_replayed(server, url):
    body = f'<w:p><w:r><w:t>{FACT}</w:t></w:r><w:r><w:footnoteReference w:id="5"/></w:r></w:p>'
    note = f'<w:footnote w:id="5"><w:p><w:r><w:t>{url}</w:t></w:r></w:p></w:footnote>'
    command = odr_command("check", "-", "--json", "-o", "out.html", *server.flags())
    done = subprocess.run(command, input=zipped(word_parts(body, footnotes=note)), capture_output=True, check=True)
    result = json.loads(done.stdout)
    assert [(claim["finding"], claim["references"]) for claim in result["claims"]] == [("supported", [url])]
    assert FACT in Path("out.html").read_text(encoding="utf-8")
    calls = len(server.prompts)
    assert odr.replay(result["run_id"]).answer == result["answer"]
    assert len(server.prompts) == calls


@pytest.mark.parametrize("link", ["private.txt", "../text/private.txt", "{uri}", "../docs/../text/private.txt"])
def test_a_text_cannot_open_a_file_that_was_not_given(server, url, link):
    private = written("text/private.txt", FACT)
    written("docs/other.txt", "Ferries run daily.")
    text = written("text/a.md", f"The tower is [41 metres tall]({link.format(uri=private.resolve().as_uri())}).")
    result = odr.check_file(text, docs=["docs"], **server.settings())
    assert findings(result) == ["source missing"]
    assert "--file" in result.claims[0].reason
    assert server.prompts == []


@pytest.mark.parametrize("given", [{"docs": ["text"]}, {"files": ["text/survey.txt"]}])
def test_a_link_to_a_given_file_opens(server, url, given):
    written("text/survey.txt", FACT)
    text = written("text/a.md", "The tower is [41 metres tall](survey.txt).")
    assert findings(odr.check_file(text, **given, **server.settings())) == ["supported"]


def test_a_private_host_needs_leave(server, site, url):
    result = odr.check_text(f"The tower is [41 metres tall]({url}).", **server.settings(allow_host=[]))
    assert "--allow-host" in result.claims[0].reason
    assert site.requests == []


def test_a_link_sends_no_form(server, site, url):
    odr.check_text(f"It is [41 metres tall]({url}#do:click=Buy).", interactive=True, **server.settings())
    assert [(request.method, request.path) for request in site.requests] == [("GET", "/light")]


def test_the_text_is_never_its_own_evidence(server, site, url):
    text = f"{FACT} The lamp is [41 metres up](a.md). The gallery is [41 metres up]({site.url}/copy)."
    site.add("/copy", page(re.sub(r"\[|\]\(.*?\)", "", text), title=""))
    written("docs/copy.txt", text)
    result = odr.check_file(written("docs/a.md", text), docs=["docs"], **server.settings())
    assert findings(result) == ["source missing"] * 3
    assert result.citations == []


def test_documents_serve_uncited_claims_and_works_with_no_address(server, url):
    written("docs/survey.md", f"# Coastal towers\n\n{FACT}")
    text = (
        f"{FACT} Puffins nest under boulders. It is 52 metres tall (Berg, 2020). It is 41 metres tall (Dahl, 2019).\n\n"
        "# References\n\nBerg, A. (2020). Coastal towers. Tide Press.\n\nDahl, C. (2019). Coastal towers of the moon."
    )
    result = odr.check_text(text, docs=["docs"], **server.settings())
    assert findings(result) == ["supported", "source missing", "contradicted", "source missing"]


def test_an_uncited_claim_is_searched_for_on_the_web(server, site, url, monkeypatch):
    FakeSearxng(site, hits=[Hit(url, "Lighthouses", "")]).install(monkeypatch)
    result = odr.check_text(FACT, **server.settings())
    assert findings(result) == ["supported"]
    assert result.citations[0].url == url


@pytest.mark.parametrize(("web", "opened"), [(None, 1), (False, 0)])
def test_only_no_web_keeps_links_shut(server, site, url, web, opened):
    written("docs/survey.txt", f"Ships pass daily, and the ferry calls twice a week. {FACT}")
    result = odr.check_text(f"{FACT} {url}", docs=["docs"], web=web, **server.settings())
    assert findings(result) == ["supported"]
    assert len(site.requests) == opened


def many_claims(url):
    return "\n".join(f"- Survey {number} found the lighthouse 41 metres tall ({url})." for number in range(100, 124))


def test_a_resume_repeats_only_the_failed_call_and_needs_no_file(server, url):
    server.before = lambda prompt: "Survey 108" in prompt.last and error(400, "Bad request")
    first = odr.check_file(text := written("a.md", many_claims(url)), **server.settings())
    assert first.status == "partial"
    assert findings(first) == ["supported"] * 8 + ["unchecked"] * 8 + ["supported"] * 8
    text.unlink()
    server.before = lambda prompt: None
    resumed = odr.resume(first.run_id)
    assert (resumed.status, resumed.error) == ("answered", None)
    assert findings(resumed) == ["supported"] * 24
    assert server.replies == 3


def test_a_limit_leaves_claims_unchecked_until_it_is_raised(server, url):
    first = odr.check_text(many_claims(url), max_tokens=100, **server.settings())
    assert (first.status, first.stopped_by) == ("partial", "limit")
    assert set(findings(first)) == {"unchecked"}
    assert findings(odr.resume(first.run_id, max_tokens=10**6)) == ["supported"] * 24


def test_a_claim_cannot_forge_a_marker_or_markup(server, url):
    result = odr.check_text(f"It is 41 metres tall `[1]` <script>x</script> [⚠ fine] {url}", **server.settings())
    page = odr.export(result, "out.html").read_text(encoding="utf-8")
    assert "&lt;script&gt;x" in page
    assert result.report.body.count(" [1]") == 1


@pytest.mark.parametrize(
    ("content", "cause"),
    [(None, "No such file"), ("", "empty"), ("word " * 101_000, "in parts")],
    ids=["missing", "empty", "long"],
)
def test_a_bad_file_is_refused_before_any_run(content, cause):
    with pytest.raises(odr.SetupError, match=cause):
        odr.check_file("a.txt" if content is None else written("a.txt", content))
    assert not Path("output").exists()


def test_a_text_without_claims_is_unanswered(server):
    assert odr.check_text("# Title\n\nWhy not?", **server.settings()).status == "unanswered"


def test_it_works_with_no_key_and_replays_without_the_judge(site, monkeypatch):
    url = site.add("/light", page(f"Ships pass daily. {FACT} {LAMP}"))
    text = f"The lighthouse has a white lamp ({url}). The lamp of the lighthouse is red ({url})."
    result = odr.check_text(text, allow_host=["127.0.0.1"])
    assert findings(result) == ["supported", "contradicted"]
    monkeypatch.setattr("open_deep_research.core.pretrained.load", None)
    assert odr.replay(result.run_id).claims == result.claims


def test_the_dashboard_serves_a_check(server, url):
    result = odr.check_text(f"The lighthouse is 52 metres tall ({url}).", **server.settings())
    with dashboard(**server.settings()) as address, urlopen(f"{address}/api/research/{result.run_id}") as reply:
        run = json.load(reply)
    assert run["kind"] == "check"
    assert "contradicted" in run["html"]


def test_a_claim_that_refers_back_is_judged_with_what_it_refers_to(server, url):
    text = f"The pier is old [1]. It is made of oak [1]. In winter, it is shut [1]. {FACT[:-1]} [1].\n\n[1]: {url}"
    result = odr.check_text(text, **server.settings())
    asked = re.split(r"^Claim \d: ", server.seen_by("check")[0].last, flags=re.MULTILINE)[1:]
    assert [each.partition("nor to be judged: ")[2].strip() for each in asked] == [
        *("", "The pier is old.", "The pier is old. It is made of oak.", "")
    ]
    assert result.claims[1].text == "It is made of oak."
