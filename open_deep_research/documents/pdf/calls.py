"""Make fast calls into PDFium, for loops over a page's characters or objects."""

import ctypes
from collections.abc import Callable
from functools import cache
from typing import Any

import pypdfium2.raw as pdfium


@cache
def unchecked(name: str, result: Any = ctypes.c_int) -> Callable[..., Any]:
    """Return a PDFium function without ctypes' argument conversion, which costs five times as much as the call."""
    address = ctypes.cast(getattr(pdfium, name), ctypes.c_void_p).value or 0
    function = ctypes.PYFUNCTYPE(result)(address)
    function.argtypes = None  # type: ignore[assignment]
    return function
