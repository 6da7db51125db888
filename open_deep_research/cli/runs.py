"""`odr runs`."""

import argparse
import json
import sys
from collections.abc import Iterator
from contextlib import nullcontext
from dataclasses import asdict
from itertools import islice
from pathlib import Path

from open_deep_research.cli.output import say, say_json, settings_in, show_result, spent, tell, text_in, write_output
from open_deep_research.cli.progress import Progress, run_with_progress
from open_deep_research.core.errors import SetupError
from open_deep_research.core.settings import load_settings
from open_deep_research.core.storage import Storage
from open_deep_research.core.text import clip, count
from open_deep_research.runs.folder import RunFolder
from open_deep_research.runs.history import Agent, list_runs, summary_of, tree_of
from open_deep_research.runs.log import read_events
from open_deep_research.runs.narration import agent_name
from open_deep_research.runs.versions import revisions_of


def list_all(arguments: argparse.Namespace) -> int:
    storage = _storage(arguments)
    runs = list(islice(list_runs(storage), arguments.limit or None))
    if arguments.json:
        say_json(runs)
    elif not runs:
        tell(f"There are no runs in {storage.output_dir}.")
    else:
        for run in runs:
            answer = f" → {clip(run['answer'], 30)}" if run["answer"] else ""
            say(f"{run['run_id']}  {run['status']:<11}  {clip(run['question'], 70)}{answer}")
    return 0


def show(arguments: argparse.Namespace) -> int:
    folder = RunFolder.find(_storage(arguments), arguments.run_id)
    summary, tree, result = summary_of(folder), tree_of(folder), folder.load_result()
    later = revisions_of(_storage(arguments), folder.id) if result and result.report else []
    if arguments.json:
        if result:
            write_output(result, arguments)
        related = {"agents": list(map(asdict, tree.children)), "revised_in": [each.run_id for each in later]}
        say_json(summary | (result.model_dump() if result else {"usage": tree.usage}) | related)
        return 0
    say(f"{folder.id}: {summary['status']}, {spent(tree.usage)}\n{summary['question']}\n")
    say("\n".join(line for agent in tree.children for line in _lines(agent)) + "\n")
    if result:
        show_result(result, arguments)
    for each in later:
        tell(f"Revised in run {each.run_id}: {clip(each.question, 100)}")
    return 0


def resume(arguments: argparse.Namespace) -> int:
    from open_deep_research.research.resume import resume

    return run_with_progress(
        arguments, lambda progress: resume(arguments.run_id, on_event=progress, **settings_in(arguments))
    )


def revise(arguments: argparse.Namespace) -> int:
    from open_deep_research.research.revise import revise_report

    run_id, instruction = arguments.run_id, text_in(arguments.instruction)
    return run_with_progress(
        arguments, lambda progress: revise_report(run_id, instruction, on_event=progress, **settings_in(arguments))
    )


def replay(arguments: argparse.Namespace) -> int:
    from open_deep_research.research.resume import replay

    with Progress(quiet=arguments.quiet) as progress:
        result = replay(arguments.run_id, on_event=progress, output_dir=arguments.output_dir)
    return show_result(result, arguments)


def recheck(arguments: argparse.Namespace) -> int:
    from open_deep_research.verification.recheck import recheck_run

    settings = load_settings(output_dir=arguments.output_dir)
    checked = recheck_run(RunFolder.find(settings.storage, arguments.run_id), settings, allow_host=arguments.allow_host)
    affected = [each for each in checked if each.status != "unchanged"]
    if arguments.json:
        say_json(affected)
    else:
        for each in affected:
            claims = "".join(f"\n    Claim: {clip(claim, 300)}" for claim in each.claims)
            say(f"[{each.citation}] {each.status}: {each.url}{claims}")
            say(f"    Then:  {clip(each.quote, 300)}\n    Now:   {clip(each.now, 300)}\n")
    tell(f"{len(checked) - len(affected)} of {count(len(checked), 'citation')} still hold.")
    return 0


def export(arguments: argparse.Namespace) -> int:
    from open_deep_research.evals.results import refuse_to_overwrite
    from open_deep_research.runs.trajectories import trajectories

    if arguments.output:
        refuse_to_overwrite(Path(arguments.output))
    folders, rows = _to_export(arguments), 0
    with Path(arguments.output).open("w", encoding="utf-8") if arguments.output else nullcontext(sys.stdout) as file:
        for folder in folders:
            for row in trajectories(read_events(folder.events)):
                file.write(json.dumps(row, ensure_ascii=False) + "\n")
                rows += 1
    tell(f"{count(rows, 'conversation')} from {count(len(folders), 'run')}.")
    return 0


def _to_export(arguments: argparse.Namespace) -> list[RunFolder]:
    storage, run_ids = _storage(arguments), list(arguments.run_ids)
    if arguments.only_correct and not arguments.batch:
        raise SetupError("--only-correct needs --batch FILE, which says which answers were right")
    if arguments.batch:
        from open_deep_research.evals.marks import mark_run
        from open_deep_research.evals.results import read_rows

        rows = read_rows(path := Path(arguments.batch))
        if arguments.only_correct and rows:
            marks = mark_run(path).marks
            rows = [row for row in rows if marks[row["task_id"]].is_correct]
        for run_id in filter(None, (row["run_id"] for row in rows)):
            beside = RunFolder.with_id(Storage(path.absolute().parent.parent), run_id)
            run_ids.append(str(beside.path) if beside else run_id)
    elif not run_ids:
        return RunFolder.all_in(storage)
    return [RunFolder.find(storage, run_id) for run_id in run_ids]


def _storage(arguments: argparse.Namespace) -> Storage:
    return load_settings(output_dir=arguments.output_dir).storage


def _lines(agent: Agent) -> Iterator[str]:
    failure = f", stopped: {clip(agent.error, 80)}" if agent.error else ""
    yield f"{agent_name(agent.span)} ({spent(agent.usage)}{failure})"
    details = [f"task: {clip(agent.task, 100)}"] if agent.task and "/" in agent.span else []
    details += [f"{number}. {clip(step, 100)}" for number, step in enumerate(agent.steps, 1)]
    yield from (f"{'│' if agent.children else ' '}  {line}" for line in details)
    for child in agent.children:
        first, *rest = _lines(child)
        corner, edge = ("└─ ", "   ") if child is agent.children[-1] else ("├─ ", "│  ")
        yield corner + first
        yield from (edge + line for line in rest)
