import os
from pathlib import Path

import pytest

from open_deep_research import Settings, SetupError
from open_deep_research.core.settings import load_settings
from tests.support.scenes import PROJECT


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
