"""`odr check`."""

import argparse
import sys

from open_deep_research.cli.output import settings_in
from open_deep_research.cli.progress import Progress, run_with_progress
from open_deep_research.core.result import Result
from open_deep_research.research.check import check_file, check_text


def check(arguments: argparse.Namespace) -> int:
    piped = sys.stdin.buffer.read() if arguments.text == "-" else None

    def work(progress: Progress) -> Result:
        if piped is None:
            return check_file(arguments.text, on_event=progress, **settings_in(arguments))
        return check_text(piped, on_event=progress, **settings_in(arguments))

    return run_with_progress(arguments, work)
