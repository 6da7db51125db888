import shutil
import sys

import pytest

from open_deep_research.core.errors import SetupError
from open_deep_research.sandbox import choose
from open_deep_research.sandbox.choose import open_sandbox, why_unavailable


@pytest.fixture(autouse=True)
def fresh_probes():
    choose._probe.cache_clear()
    yield
    choose._probe.cache_clear()


@pytest.mark.skipif(sys.platform != "linux" or not shutil.which("bwrap"), reason="needs bwrap")
def test_auto_prefers_bubblewrap(work):
    assert (open_sandbox("auto", work).name == "bubblewrap") == (why_unavailable("bubblewrap") is None)


@pytest.mark.skipif(sys.platform != "linux", reason="needs Linux")
def test_a_bubblewrap_that_fails_is_tried_once_and_passed_over(work, tmp_path, monkeypatch):
    program = tmp_path / "bwrap"
    program.write_text(f"#!/bin/sh\necho >> '{tmp_path}/tries'\necho 'bwrap: No permissions' >&2\nexit 1\n")
    program.chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    assert open_sandbox("auto", work).name == ("monty" if why_unavailable("landlock") else "landlock")
    with pytest.raises(SetupError, match=r"bwrap: No permissions.*--sandbox auto"):
        open_sandbox("bubblewrap", work)
    assert (tmp_path / "tries").read_text() == "\n"


def test_other_systems_get_monty_and_never_none(work, monkeypatch):
    assert why_unavailable("monty") is None
    monkeypatch.setattr(sys, "platform", "darwin")
    assert open_sandbox("auto", work).name == "monty"
    with pytest.raises(SetupError, match="needs Linux"):
        open_sandbox("landlock", work)

    choose._probe.cache_clear()
    monkeypatch.setitem(sys.modules, "open_deep_research.sandbox.monty", None)
    with pytest.raises(SetupError, match="no sandbox works here"):
        open_sandbox("auto", work)


def test_an_unknown_kind(work):
    with pytest.raises(SetupError, match="choose from auto, bubblewrap"):
        open_sandbox("docker", work)
