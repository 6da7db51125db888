"""`odr ask`."""

import argparse
import sys

from open_deep_research.cli.output import settings_in, show_result, tell
from open_deep_research.cli.progress import Progress
from open_deep_research.core.settings import load_settings
from open_deep_research.research.ask import ask as research


def ask(arguments: argparse.Namespace) -> int:
    question = sys.stdin.read().strip() if arguments.question == "-" else arguments.question
    settings = load_settings(**settings_in(arguments))
    with Progress(quiet=arguments.quiet) as progress:
        result = research(question, settings=settings, on_event=progress)
    if not arguments.quiet:
        tell(f"{progress.totals()}. Saved in {settings.output_dir / 'runs' / result.run_id}\n")
    return show_result(result, as_json=arguments.json)
