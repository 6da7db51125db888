import json
from urllib.parse import quote, quote_plus

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from open_deep_research.core.secrets import redact


@pytest.mark.parametrize("name", ["SERPER_API_KEY", "HF_TOKEN", "APP_SECRET", "db_password"])
@pytest.mark.parametrize("spell", [str, quote, quote_plus, lambda value: quote(value, safe="")])
def test_hides_values_from_the_environment(monkeypatch, name, spell):
    monkeypatch.setenv(name, "dummy/val ue+123\n")
    assert redact(f"got {spell('dummy/val ue+123')}.") == "got REDACTED."


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("https://ann:p@ss@a.example/x", "https://REDACTED@a.example/x"),
        ("https://ghp_0123456789abcdef@a.example", "https://REDACTED@a.example"),
        ("/search?q=voles&api_key=abcdefgh&n=1", "/search?q=voles&api_key=REDACTED&n=1"),
        ("/v1?key=AIza0123456789abcdef", "/v1?key=REDACTED"),
        ("/f?a=1&amp;X-Amz-Signature=0123456789abcdef0", "/f?a=1&amp;X-Amz-Signature=REDACTED"),
        ("Authorization: Bearer sk-abc123def456", "Authorization: Bearer REDACTED"),
    ],
)
def test_hides_what_has_the_shape_of_a_secret(text, expected):
    assert redact(text) == expected
    assert json.loads(redact(json.dumps({"a": f"é\n{text}\n"}))) == {"a": f"é\n{expected}\n"}


@pytest.mark.parametrize(
    "text",
    [
        "x marks the spot; anything else needs a password",
        "Bearer instruments and the standard-bearer 1914",
        "https://a.example:8080/@ann?key=population&token=word&mail=ann@a.example",
        "https://a.example/?api_key=x",
        "ssh://git@a.example/repository",
    ],
)
def test_leaves_ordinary_text(monkeypatch, text):
    monkeypatch.setenv("OPENAI_API_KEY", "x")
    monkeypatch.setenv("OTHER_API_KEY", "anything")
    assert redact(text) == text


def test_a_secret_inside_another_leaves_no_rest():
    assert redact("abcd1234-tail", ["abcd1234", "abcd1234-tail"]) == "REDACTED"


def test_json_numbers_are_not_secrets():
    assert redact('{"n": 12345678, "s": "12345678"}', ["12345678"]) == '{"n": 12345678, "s": "REDACTED"}'


PIECES = st.lists(st.sampled_from(["n", "1234", '"', "\\", "\n", "é", "://", ":", "@", "?api_key=", "Bearer ", ","]))


@settings(derandomize=True, deadline=None, database=None, max_examples=300)
@given(PIECES, PIECES, PIECES, st.booleans())
def test_json_stays_valid_and_loses_the_secret(before, middle, after, escaped):
    secret = f"n0123{''.join(middle)}456"
    line = json.dumps({"text": "".join([*before, secret, *after]), "other": "\n0123456", "n": 1}, ensure_ascii=escaped)
    event = json.loads(redact(line, [secret]))
    assert secret not in event["text"]
    assert (event["other"], event["n"]) == ("\n0123456", 1)
