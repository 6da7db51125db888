"""Files that grow by one JSON record a line: a run's log, and a batch's results, notes and verdicts."""

import json
import os
from contextlib import suppress
from pathlib import Path


def append_line(path: Path, line: bytes, *, durable: bool = False) -> None:
    """Add a whole line to a file, or nothing. The caller keeps other writers away.

    Args:
        path: The file, which is made if it is missing.
        line: The line, without its end.
        durable: Whether to wait until the line is on the disk.

    Raises:
        OSError: The line could not be written. What was written of it has been taken back.
    """
    with path.open("a+b", buffering=0) as file:
        size = file.seek(0, os.SEEK_END)
        file.seek(max(size - 1, 0))
        # A crash may have left the last line open.
        rest = (b"" if file.read(1) in (b"", b"\n") else b"\n") + line + b"\n"
        try:
            while rest:
                rest = rest[file.write(rest) :]
            if durable:
                os.fsync(file.fileno())
        except BaseException:
            with suppress(OSError):
                file.truncate(size)
            raise


def after_tear(line: bytes, opening: bytes) -> bytes | None:
    """Return the whole record that a torn line ends with, or b"" if it has none. Return None for any other line.

    A write that stopped part-way leaves the start of a record, or zeros after a power failure, and the next record may
    follow on the same line. Every record starts with `opening`, which holds a quote, so no JSON string can contain it.
    """
    start = line.rstrip(b"\r\n").split(b"\0", 1)[0].split(b"{", 2)
    if start[0] or not opening.startswith(b"{".join(start[:2])[: len(opening)]) or _is_json(line):
        return None
    at = len(line)
    while (at := line.rfind(opening, 1, at)) > 0:
        if _is_json(line[at:]):
            return line[at:]
    return b""


def _is_json(text: bytes) -> bool:
    try:
        json.loads(text.decode())
    except ValueError:
        return False
    return True
