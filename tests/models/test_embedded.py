import sys

import pytest

from open_deep_research.core.errors import MissingExtraError, SetupError
from open_deep_research.models import embedded
from open_deep_research.models.base import Request


def complete(content, **options):
    return embedded.EmbeddedModel().complete(Request([{"role": "user", "content": content}], **options))


def test_answers_quietly_with_counts_and_confidence(capfd):
    pytest.importorskip("torch")
    reply = complete([{"type": "text", "text": "The mill was built in 1931. When was the mill built?"}])
    assert reply.text == "1931"
    assert 10 < reply.input_tokens < 20 and 1 < reply.output_tokens < 5 and 0.5 < reply.confidence <= 1
    assert capfd.readouterr() == ("", "")


def test_a_long_prompt_keeps_its_ends(monkeypatch):
    pytest.importorskip("torch")
    monkeypatch.setattr(embedded, "MAX_INPUT_TOKENS", 64)
    reply = complete(f"The mill was built in 1931. {'It rains. ' * 500} When was the mill built?")
    assert (reply.text, reply.input_tokens) == ("1931", 64)


def test_a_model_that_cannot_be_downloaded_is_one_line(monkeypatch):
    pytest.importorskip("torch")
    monkeypatch.setattr(embedded, "MODEL", "example/not-in-the-cache")
    with pytest.raises(SetupError, match=r"\ACould not download example/not-in-the-cache.*\Z"):
        complete("Hello")


def test_without_torch_the_extra_is_named(monkeypatch):
    monkeypatch.setattr(embedded, "MODEL", "example/not-loaded-yet")
    monkeypatch.setitem(sys.modules, "torch", None)
    with pytest.raises(MissingExtraError, match="local"):
        complete("Hello")
