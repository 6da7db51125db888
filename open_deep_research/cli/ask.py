"""`odr ask`."""

import argparse

from open_deep_research.cli.output import settings_in, text_in
from open_deep_research.cli.progress import run_with_progress
from open_deep_research.research.ask import ask as research


def ask(arguments: argparse.Namespace) -> int:
    question = text_in(arguments.question)
    return run_with_progress(
        arguments, lambda progress: research(question, on_event=progress, **settings_in(arguments))
    )
