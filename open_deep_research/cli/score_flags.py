"""The flags of `odr score`."""

from pathlib import Path
from typing import Any

from open_deep_research.cli.flags import add_command, whole_number


def add_score(commands: Any) -> None:
    parser = add_command(commands, "score", "score:score", "score and compare the results of batches")
    parser.add_argument("results", nargs="+", type=Path, metavar="FILE", help="written by `odr gaia` or `odr batch`")
    parser.add_argument("--html", type=Path, metavar="FILE", help="write a page with charts")
    parser.add_argument("--submission", type=Path, metavar="FILE", help="write the file for GAIA's leaderboard")
    judge = parser.add_argument_group("judging answers that lack a verdict")
    # Under the role's name, so that the flag beats ODR_VERIFIER_MODEL too.
    judge.add_argument("--model-id", "--verifier-model", dest="verifier_model", metavar="ID", help="any LiteLLM model")
    judge.add_argument("--api-base", metavar="URL", help="the address of your own model server")
    judge.add_argument("--price", metavar="IN,OUT", help="dollars per million tokens")
    judge.add_argument("--max-cost", metavar="DOLLARS")
    judge.add_argument("--concurrency", type=whole_number, default=8, metavar="N", help="default: 8")
