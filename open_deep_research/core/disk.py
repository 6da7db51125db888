"""Writes that wait for a full disk to have room again."""

import errno
import time
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from open_deep_research.core.errors import StorageError
from open_deep_research.core.retry import RetryPolicy, TransientError, retry

T = TypeVar("T")
NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
# About ten seconds: enough for another program to clear its temporary files.
_RETRIES = RetryPolicy(attempts=24, first_wait=0.02, longest_backoff=0.5)


def write_or_wait(path: Path, write: Callable[[], T]) -> T:
    """Call `write`, and again for some seconds while the disk is full. A failed call must leave nothing behind.

    Raises:
        StorageError: The disk stayed full, or `path` cannot be written for another reason.
    """

    def attempt() -> T:
        try:
            return write()
        except OSError as error:
            failure = StorageError(error.errno, error.strerror or str(error), str(path))
            if error.errno in NO_ROOM:
                raise TransientError(str(failure)) from failure
            raise failure from None

    try:
        return retry(attempt, _RETRIES, time.sleep)
    except TransientError as error:
        raise error.__cause__ or error from None
