"""The columns of a table, and the JSON pointers by which a typed answer's values are addressed."""

import re
from typing import Any, Literal, get_args

from pydantic import BaseModel

ColumnKind = Literal["text", "number", "date", "boolean"]
NAME = "name"
"""The key of a row's own name in `Result.data`. No column can have it."""
MOST_COLUMNS = 30
MOST_ROWS = 5000
_KIND = re.compile(rf"\[ *({'|'.join(get_args(ColumnKind))}) *(?:,([^\[\]]*))?\]$", re.IGNORECASE)


class Column(BaseModel):
    """One thing to find out about every row.

    Attributes:
        name: The heading, and the key in each row of `Result.data`.
        question: What to find out. It is empty if the name says it all.
        kind: What a known cell is: a string, an int or float, an ISO 8601 string (YYYY, YYYY-MM or YYYY-MM-DD) or a
            bool. In a request, None lets the run choose. In results and events it is always set.
        unit: The unit of every number in the column, such as "km" or "million USD". It may be empty.
        form: How every text in the column is worded, such as "a version number". It may be empty.
    """

    name: str
    question: str = ""
    kind: ColumnKind | None = None
    unit: str = ""
    form: str = ""

    @classmethod
    def parse(cls, text: str) -> "Column":
        """Read "NAME", "NAME: QUESTION" or "NAME [KIND, UNIT]: QUESTION"."""
        name, question, *_ = (*(" ".join(part.split()) for part in re.split("[:：]", text, maxsplit=1)), "")
        if not (stated := _KIND.search(name)):
            return cls(name=name, question=question)
        kind, unit = stated[1].lower(), (stated[2] or "").strip()
        return cls.model_validate(
            {"name": name[: stated.start()].strip(), "question": question, "kind": kind, "unit": unit}
        )


def as_columns(given: Any) -> list[Column]:
    """Return the columns of a list of `Column`s, dicts or texts, or of a dict of questions. Raises ValueError."""
    if isinstance(given, dict):
        given = [Column.parse(name).model_copy(update={"question": str(asked)}) for name, asked in given.items()]
    entries = given.splitlines() if isinstance(given, str) else given
    if not isinstance(entries, list | tuple):
        raise ValueError('give a list such as ["Built: When was it built?"]')
    columns = [Column.parse(each) if isinstance(each, str) else Column.model_validate(each) for each in entries]
    names = [column.name.strip().casefold() for column in columns]
    if len(columns) > MOST_COLUMNS:
        raise ValueError(f"a table has at most {MOST_COLUMNS} columns")
    if "" in names:
        raise ValueError('a column has no name: write it as "NAME: QUESTION"')
    if NAME in names:
        raise ValueError(f"every row has its {NAME} already, so call that column something else")
    if twice := next((column.name for column, name in zip(columns, names, strict=True) if names.count(name) > 1), None):
        raise ValueError(f"two columns are called {twice}")
    return [each.model_copy(update={"kind": "number"}) if each.unit and not each.kind else each for each in columns]


def pointer(*steps: str | int) -> str:
    """Return the JSON pointer (RFC 6901) of a value: `pointer(1, "km/h")` is "/1/km~1h"."""
    return "".join("/" + str(step).replace("~", "~0").replace("/", "~1") for step in steps)
