"""Says in plain words what is wrong with a request."""

from collections.abc import Mapping
from typing import Any

from open_deep_research.core.errors import SettingError
from open_deep_research.core.text import clip

# By pydantic's error types, with the values of the error's `ctx`.
_PROBLEMS = {
    "missing": "is missing",
    "string_too_short": "cannot be empty",
    "string_too_long": "is too long: it can have at most {max_length:,} characters",
    "string_pattern_mismatch": "is not in the expected form",
    "string_type": "must be text",
    "too_short": "cannot be empty",
    "too_long": "can have at most {max_length:,} entries",
    "greater_than": "must be more than {gt:,.10g}",
    "greater_than_equal": "must be at least {ge:,.10g}",
    "less_than": "must be less than {lt:,.15g}",
    "less_than_equal": "can be at most {le:,.15g}",
    "literal_error": "must be {expected}",
    **dict.fromkeys(("float_type", "float_parsing", "finite_number"), "must be a number"),
    **dict.fromkeys(("int_type", "int_parsing", "int_from_float"), "must be a whole number"),
    **dict.fromkeys(("bool_type", "bool_parsing"), "must be true or false"),
    **dict.fromkeys(("dict_type", "model_type", "model_attributes_type"), "must be a JSON object"),
    "list_type": "must be a list",
}
_NAMES = {
    "question": "The question",
    "topic": "The topic",
    "instruction": "The instruction",
    "language": "The language",
    "answer_schema": "The schema",
    "columns": "The list of columns",
    "rows": "The list of rows",
    "subtopics": "The list of subtopics",
    "title": "The title",
    "text": "The text",
    "max_cost": "The budget (max_cost)",
    "max_tokens": "The token limit (max_tokens)",
    "max_time": "The time limit (max_time)",
}


def in_plain_words(problem: Mapping[str, Any]) -> str:
    """Turn one of pydantic's errors into a sentence that names the field."""
    if problem["type"] == "json_invalid":
        return "The request is not valid JSON"
    if problem["type"] == "extra_forbidden":
        return f"This request takes no field called “{clip(str(problem['loc'][-1]), 80)}”"
    subject = _subject(problem["loc"][1:])
    if wording := _PROBLEMS.get(problem["type"]):
        return f"{subject} {wording.format_map(problem.get('ctx', {}))}"
    return f"{subject} cannot be used: {problem['msg'].removeprefix('Value error, ')}"


def setting_in_plain_words(error: SettingError) -> str:
    """Say why a value was refused, with no word of the variable that could also have set it."""
    return f"{_subject((error.name,))} cannot be used: {error.reason}"


def _subject(place: tuple[str | int, ...]) -> str:
    if not place:
        return "The request's body"
    *outer, last = place
    name = f"Entry {last + 1}" if isinstance(last, int) else _NAMES.get(last, f"The field “{clip(last, 80)}”")
    if not outer:
        return name
    within = _subject(tuple(outer))
    return f"{name} of {within[0].lower()}{within[1:]}"
