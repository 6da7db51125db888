"""`odr report`."""

import argparse
import os
import re
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import TYPE_CHECKING

from open_deep_research.cli.output import settings_in, tell, text_in
from open_deep_research.cli.progress import Progress, run_with_progress
from open_deep_research.core.errors import Cancelled, SetupError
from open_deep_research.core.result import Result
from open_deep_research.research.ask import write_report

if TYPE_CHECKING:
    from open_deep_research.research.strategies.report.planning import Brief

_HELP = """\
// Edit the plan, save it and close the editor. Each ## section goes to a researcher of its own.
// Lines that start with a dash, above the first section, are assumptions. An empty plan stops the run.
"""


def report(arguments: argparse.Namespace) -> int:
    topic = text_in(arguments.topic)
    editor = os.environ.get("VISUAL") or os.environ.get("EDITOR")
    if arguments.review_plan and not (editor or sys.stdin.isatty()):
        raise SetupError("--review-plan needs a terminal, or an editor in EDITOR")

    def work(progress: Progress) -> Result:
        def review(brief: "Brief") -> "Brief":
            with progress.paused():
                return _edited(brief, editor or ("notepad" if os.name == "nt" else "vi"))

        review_plan = review if arguments.review_plan else None
        return write_report(topic, review_plan=review_plan, on_event=progress, **settings_in(arguments))

    return run_with_progress(arguments, work)


def _edited(brief: "Brief", editor: str) -> "Brief":
    assumptions = "".join(f"- {assumption}\n" for assumption in brief.assumptions)
    sections = "".join(f"\n## {subtopic.title}\n{subtopic.question}\n" for subtopic in brief.subtopics)
    with tempfile.TemporaryDirectory() as folder:
        (plan := Path(folder, "plan.md")).write_text(
            f"{_HELP}\n# {brief.title}\n{assumptions}{sections}", encoding="utf-8"
        )
        try:
            subprocess.run([*shlex.split(editor), plan], check=True)
        except (OSError, ValueError, subprocess.CalledProcessError) as error:
            raise SetupError(f"The editor failed ({error}): set EDITOR") from None
        text = re.sub(r"^//.*\n?", "", plan.read_text(encoding="utf-8-sig", errors="replace"), flags=re.MULTILINE)
    if not text.strip():
        tell("The plan is empty.")
        raise Cancelled
    head, *parts = re.split(r"^## *", text, flags=re.MULTILINE)
    titled = (part.partition("\n") for part in parts if part.strip())
    return brief.model_validate(
        {
            "title": next(iter(re.findall(r"^# *(.+)", head, re.MULTILINE)), brief.title),
            "assumptions": re.findall(r"^[-*] *(.+)", head, re.MULTILINE),
            "subtopics": [
                {"title": title.strip(), "question": task.strip() or title.strip()} for title, _, task in titled
            ],
        }
    )
