"""The columns of a table, and the JSON pointers by which a typed answer's values are addressed."""

from typing import Literal

from pydantic import BaseModel

ColumnKind = Literal["text", "number", "date", "boolean"]
NAME = "name"
"""The key of a row's own name in `Result.data`. No column can have it."""


class Column(BaseModel):
    """One thing to find out about every row.

    Attributes:
        name: The heading, and the key in each row of `Result.data`.
        question: What to find out. It is empty if the name says it all.
        kind: What a known cell is: a string, an int or float, an ISO 8601 string (YYYY, YYYY-MM or YYYY-MM-DD) or a
            bool. In a request, None lets the run choose. In results and events it is always set.
        unit: The unit of every number in the column, such as "km" or "million USD". It may be empty.
    """

    name: str
    question: str = ""
    kind: ColumnKind | None = None
    unit: str = ""


def pointer(*steps: str | int) -> str:
    """Return the JSON pointer (RFC 6901) of a value: `pointer(1, "km/h")` is "/1/km~1h"."""
    return "".join("/" + str(step).replace("~", "~0").replace("/", "~1") for step in steps)
