"""Programs written against a release must keep working. Never edit a snapshot: scripts/freeze_surface.py adds one."""

import argparse
import json
from pathlib import Path

import pytest

from scripts.freeze_surface import breaking_changes, command_parts, current_surface, function_parts, schema_fields


def test_all_that_was_released_is_still_there():
    current = current_surface()
    releases = {path.stem: json.loads(path.read_text()) for path in Path(__file__).parent.glob("*.json")}
    assert "0.1.0" in releases
    for version, released in releases.items():
        assert breaking_changes(released, current) == [], f"since {version}"


@pytest.mark.parametrize(
    ("function", "changes"),
    [
        (lambda query, top=10, *, hop=True: None, []),
        (lambda query, top=10, year=None, *, hop=True, exact=False: None, []),
        (lambda query="", top=10, hop=True: None, []),
        (lambda query, top=10: None, ["hop is gone"]),
        (lambda query, limit=10, *, hop=True: None, ["top is gone"]),
        (lambda query, top=5, *, hop=True: None, ["top changed its default from 10 to 5"]),
        (lambda query, year=None, top=10, *, hop=True: None, ["top changed its position from 1 to 2"]),
        (lambda query, *, top=10, hop=True: None, ["top changed its position from 1 to None"]),
        (lambda query, /, top=10, *, hop=True: None, ["query changed its positional_only from False to True"]),
        (lambda query, top=10, *, year, hop=True: None, ["year is now required"]),
        (lambda query, top=10, *, hop: None, ["hop is now required", "hop changed its default from True to None"]),
    ],
)
def test_changes_to_a_function(function, changes):
    released = dict(function_parts("search", lambda query, top=10, *, hop=True: None))
    found = breaking_changes(released, dict(function_parts("search", function)))
    assert found == [f"search(): {change}" for change in changes]


def command(name="ask", flag="--effort", **options):
    parser = argparse.ArgumentParser()
    parser.add_subparsers().add_parser(name).add_argument(flag, **{"choices": ["quick", "deep"], **options})
    return dict(command_parts(parser, "odr"))


@pytest.mark.parametrize(
    ("change", "changes"),
    [
        ({"choices": ["quick", "deep", "heavy"]}, []),
        ({"choices": None}, []),
        ({"choices": ["quick"]}, ["command odr ask: --effort lost the choice 'deep'"]),
        ({"flag": "--depth"}, ["command odr ask: --effort is gone"]),
        ({"required": True}, ["command odr ask: --effort is now required"]),
        ({"name": "answer"}, ["command odr ask is gone"]),
    ],
)
def test_changes_to_a_command(change, changes):
    assert breaking_changes(command(), command(**change)) == changes


def body(*usage_fields, required=()):
    schema = {
        "properties": {"question": {}, "usage": {"anyOf": [{"$ref": "#/$defs/Usage"}, {"type": "null"}]}},
        "required": required,
        "$defs": {"Usage": {"properties": {name: {} for name in usage_fields}}},
    }
    return {"body": schema_fields(schema, is_input=True)}


def test_changes_to_a_schema():
    assert breaking_changes(body("seconds"), body("seconds", "cost")) == []
    assert breaking_changes(body("seconds"), body("time")) == ["body: usage.seconds is gone"]
    assert breaking_changes(body(), body(required=["question"])) == ["body: question is now required"]
