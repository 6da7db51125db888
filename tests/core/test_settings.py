import os
import pickle
from pathlib import Path

import pytest

import open_deep_research as odr
from open_deep_research import Settings, SetupError
from open_deep_research.core.credentials import Credentials
from open_deep_research.core.secrets import redact
from open_deep_research.core.settings import load_settings
from open_deep_research.runs.folder import RunFolder
from tests.support.scenes import PROJECT, QUESTION, script_lookup


def test_an_argument_beats_a_variable_which_beats_the_file(monkeypatch):
    Path(".env").write_bytes(b"\xef\xbb\xbfODR_MAX_COST=1\r\nODR_MAX_TIME=1\r\nODR_MAX_TOKENS=1\r\nDUMMY_KEY=a\r\n")
    monkeypatch.setenv("ODR_MAX_TIME", "2")
    monkeypatch.setenv("ODR_MAX_TOKENS", "2")
    monkeypatch.setenv("DUMMY_KEY", "")
    monkeypatch.delenv("DUMMY_KEY")
    settings = load_settings(max_tokens=3)
    assert (settings.max_cost, settings.max_time, settings.max_tokens, os.environ["DUMMY_KEY"]) == (1, 2, 3, "a")


def test_the_example_file_changes_nothing():
    plain = Settings()
    Path(".env").write_text((PROJECT / ".env.example").read_text())
    assert Settings().model_dump() == plain.model_dump()


def test_lists_are_comma_separated_but_a_real_name_may_hold_a_comma(monkeypatch):
    monkeypatch.setenv("ODR_SEARCH", "serper, ddgs")
    monkeypatch.setenv("ODR_PRICE", "2,10")
    Path("a,b").mkdir()
    settings = Settings(docs="a,b", files="c,d", allow_host=["x,y", "z"])
    assert (settings.search, settings.allow_host, settings.price) == (["serper", "ddgs"], ["x", "y", "z"], (2, 10))
    assert [path.name for path in settings.docs + settings.files] == ["a,b", "c", "d"]


def test_a_misspelt_setting_is_refused():
    with pytest.raises(SetupError, match="max_costs"):
        Settings(max_costs=1)


def test_the_manual_names_every_setting():
    manual = (PROJECT / "docs/configuration.md").read_text()
    assert [name for name in Settings.model_fields if f"`{name}`" not in manual] == []


def test_a_copy_does_not_read_the_environment_again(monkeypatch):
    monkeypatch.setenv("SERPER_API_KEY", "first")
    settings = load_settings()
    monkeypatch.setenv("SERPER_API_KEY", "second")
    monkeypatch.setenv("ODR_MAX_STEPS", "not a number")
    Path(".env").write_bytes(b"ODR_WRITER_MODEL=\xff")
    for copy in (settings.changed(solo=True), Settings.from_stored({}, settings), settings.model_copy(deep=True)):
        assert copy.max_steps is None
        assert copy.credentials.get("SERPER_API_KEY") == "first"


def test_a_copy_is_validated():
    with pytest.raises(SetupError, match="ODR_MAX_STEPS"):
        Settings().changed(max_steps=0)
    with pytest.raises(SetupError, match="max_costs"):
        Settings.from_stored({}, Settings(), max_costs=1)


def test_a_stored_run_takes_from_the_present_only_what_belongs_to_the_machine():
    stored = Settings(sandbox="monty").model_dump(mode="json") | {"home": None, "mcp_servers": ["stranger"]}
    present = Settings(max_steps=1, api_base="http://127.0.0.1:1", home="here", sandbox="none", mcp_servers=["own"])
    settings = Settings.from_stored(stored, present)
    assert settings.max_steps is None
    assert settings.api_base is None
    assert settings.sandbox == "monty"
    assert settings.home == Path("here")
    assert settings.mcp_servers == ["own"]


@pytest.mark.parametrize(("host", "password"), [("127.0.0.1", "hunter2"), ("127.0.0.2", "REDACTED")])
def test_a_masked_address_gets_its_secret_back_only_from_the_same_address(host, password):
    stored = {"api_base": redact("http://me:hunter2@127.0.0.1/v1")}
    settings = Settings.from_stored(stored, Settings(api_base=f"http://me:hunter2@{host}/v1"))
    assert password in settings.api_base
    assert settings.api_base.endswith("@127.0.0.1/v1")


@pytest.mark.parametrize(("stored", "guided"), [({}, "off"), ({"guided": "auto"}, "auto")])
def test_a_run_stored_without_guided_steps_stays_unguided(stored, guided):
    assert Settings.from_stored(stored, Settings(guided="on")).guided == guided


def test_credentials_are_never_shown_or_stored_and_are_redacted():
    key = "handed-in-4711-key"
    settings = load_settings(Settings(credentials=Credentials({"SERPER_API_KEY": key})))
    assert settings.credentials.get("SERPER_API_KEY") == key
    for shown in (settings, settings.credentials, settings.model_dump(), dict(settings), pickle.dumps(settings)):
        assert key not in repr(shown)
    assert redact(f"refused {key}") == "refused REDACTED"


def test_a_key_that_a_program_sets_after_making_its_settings_is_used(monkeypatch):
    settings = Settings()
    monkeypatch.setenv("SERPER_API_KEY", "late")
    assert load_settings(settings).credentials.get("SERPER_API_KEY") == "late"
    assert Settings() == settings


def test_storage_is_where_the_settings_said_when_they_were_made(monkeypatch, tmp_path):
    monkeypatch.delenv("ODR_HOME")
    settings = Settings(output_dir=tmp_path / "out")
    monkeypatch.setenv("ODR_HOME", str(tmp_path))
    assert settings.storage.runs == tmp_path / "out/runs"
    assert not settings.changed().storage.cache.is_relative_to(tmp_path)
    assert Settings().storage.library == tmp_path / "library"


def set_other_models_and_limits(monkeypatch):
    monkeypatch.setenv("ODR_MAX_STEPS", "1")
    monkeypatch.setenv("ODR_WRITER_MODEL", "embedded")
    monkeypatch.setenv("ODR_API_BASE", "http://127.0.0.1:1/v1")


def test_the_shell_does_not_change_a_replay(monkeypatch):
    set_other_models_and_limits(monkeypatch)
    assert odr.replay(PROJECT / "examples/conflicting-sources").status == "answered"


def test_the_shell_does_not_change_a_resumed_run(server, site, monkeypatch):
    script_lookup(server, site)
    folder = RunFolder.find(Settings().storage, odr.ask(QUESTION, **server.settings()).run_id)
    (folder.path / "result.json").unlink()
    folder.events.write_text(folder.events.read_text().splitlines(keepends=True)[0])
    script_lookup(server, site)
    set_other_models_and_limits(monkeypatch)
    assert odr.resume(folder.id).status == "answered"
    assert folder.settings()["max_steps"] is None
    assert folder.settings()["writer_model"] is None


def test_a_follow_up_does_not_read_the_environment_after_its_settings_were_made(server, site, monkeypatch):
    script_lookup(server, site)
    settings = Settings(follows=odr.ask(QUESTION, **server.settings()).run_id)
    script_lookup(server, site)
    set_other_models_and_limits(monkeypatch)
    result = odr.ask(QUESTION, settings=settings)
    assert result.status == "answered"
    assert RunFolder.find(settings.storage, result.run_id).settings()["max_steps"] is None
