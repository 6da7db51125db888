"""One line of `odr doctor`'s report."""

from collections.abc import Callable
from typing import Literal, NamedTuple

SET_CONTACT = "set ODR_CONTACT to your e-mail address, in the environment or in .env"


class Finding(NamedTuple):
    """`missing` is something optional. A `problem` would stop a run, or keep a source from it."""

    name: str
    status: Literal["ok", "missing", "problem"]
    detail: str
    remedy: str = ""


Check = Callable[[], list[Finding]]
"""Tries one service. Its failure is a finding, not an exception."""
