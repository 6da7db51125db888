import json
import os
import tomllib

from tests.support.scenes import PROJECT, odr


def findings(**environment):
    done = odr("doctor", "--json", env=os.environ | environment)
    assert done.returncode == 0, done.stderr
    assert "dummy-key-0123" not in done.stdout
    return {finding["name"]: finding for finding in json.loads(done.stdout)}


def test_it_knows_every_extra_and_finds_them_installed():
    extras = set(tomllib.loads((PROJECT / "pyproject.toml").read_text())["project"]["optional-dependencies"]) - {"dev"}
    found = findings(ODR_MODEL_ID="openai/gpt-4o", OPENAI_API_KEY="dummy-key-0123", ODR_CONTACT="me@example.org")
    assert {name for name in found if name.startswith("extra")} == {f"extra {name}" for name in extras}
    assert {finding["status"] for name, finding in found.items() if name != "extra render"} == {"ok"}


def test_it_says_what_would_stop_a_run_and_what_to_do():
    found = findings(ODR_MODEL_ID="anthropic/claude-x", ODR_SEARCH="serper", ODR_OUTPUT_DIR=f"{os.devnull}/runs")
    problems = {
        name: f"{each['detail']} {each['remedy']}" for name, each in found.items() if each["status"] == "problem"
    }
    assert list(problems) == ["model", "search", "runs"]
    for name, variable in {"model": "ANTHROPIC_API_KEY", "search": "SERPER_API_KEY", "runs": "ODR_OUTPUT_DIR"}.items():
        assert variable in problems[name]


def test_it_asks_for_a_contact():
    contact = findings()["contact"]
    assert contact["status"] == "missing"
    assert "ODR_CONTACT" in contact["remedy"]
