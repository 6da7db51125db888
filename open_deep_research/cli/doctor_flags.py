"""The flags of `odr doctor`."""

import argparse
from typing import Any

from open_deep_research.cli.batch_flags import amount_above_zero
from open_deep_research.cli.flags import add_command, add_models


def add_doctor(commands: Any) -> None:
    parser = add_command(commands, "doctor", "doctor:doctor", "say what is set up, what is missing and how to get it")
    summary = "make two small calls to each model: is it reachable, does it call tools, does it obey a schema?"
    parser.add_argument("--try", dest="try_models", action="store_true", help=summary)
    summary = "try Wikipedia, each search provider and the archive once, as well as the models"
    parser.add_argument("--live", action="store_true", help=summary)
    summary = "how long to wait for each service (default with --live: 30)"
    parser.add_argument("--timeout", type=amount_above_zero, metavar="SECONDS", help=summary)
    parser.add_argument("--search", action="append", metavar="NAMES", help="the search providers to check")
    parser.add_argument("--web", action=argparse.BooleanOptionalAction, help="whether runs will use the web")
    parser.add_argument("--max-cost", metavar="DOLLARS", help="count a model of unknown price as a problem")
    add_models(parser)
