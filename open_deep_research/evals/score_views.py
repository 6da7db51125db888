"""Scores for people: as text, and as one HTML page that loads nothing."""

from collections.abc import Iterator
from importlib.resources import files

from open_deep_research.core.text import clip, count
from open_deep_research.evals.scores import Accuracy, Comparison, RunScore, Scores

_SIGNIFICANT = 0.05


def as_text(scores: Scores) -> str:
    blocks = ["\n".join(_run_lines(run)) for run in scores.runs]
    if scores.comparisons:
        lines = [
            f"  {pair.first} vs {pair.second}: {pair.only_first} to {pair.only_second} where they differ, "
            f"of {count(pair.tasks, 'task')}; p = {pair.p_value:.2g}, {_reading(pair)}"
            for pair in scores.comparisons
        ]
        blocks.append("\n".join(["Pair by pair (exact McNemar test)", *lines]))
    if combined := scores.combined:
        lines = [f"  {label:<14}{share:>6.1%}" for label, share in _together(scores)]
        blocks.append("\n".join([f"Together, on the {count(combined.tasks, 'task')} that all share", *lines]))
    elif len(scores.runs) > 1:
        blocks.append("No scored task is in every run, so there is no pass@k or vote.")
    return "\n\n".join(blocks)


def as_html(scores: Scores) -> str:
    from jinja2 import Environment, StrictUndefined

    environment = Environment(autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True)
    environment.filters.update(percent=_percent, dollars=_dollars, duration=_duration, words=_words, reading=_reading)
    template = environment.from_string(files(__package__).joinpath("score_page.html").read_text(encoding="utf-8"))
    levels = dict.fromkeys(level for run in scores.runs for level in run.levels)
    return template.render(scores=scores, levels=levels, together=_together(scores))


def _run_lines(run: RunScore) -> Iterator[str]:
    yield f"{run.name} ({', '.join(filter(None, [run.benchmark, run.model, count(run.tasks, 'task')]))})"
    parts: dict[str, Accuracy] = {"Accuracy": run} | {f"Level {level}": part for level, part in run.levels.items()}
    for label, part in parts.items():
        if part.total:
            interval = f"95% interval {_percent(part.low)} to {_percent(part.high)}"
            tally = f"{part.correct}/{part.total}"
            yield f"  {clip(label, 13):<14}{_percent(part.accuracy):>6}  {tally:>9}  {interval}"
    yield f"  {'Outcomes':<14}" + ", ".join(f"{number:,} {_words(kind)}" for kind, number in run.outcomes.items())
    yield f"  {'Cost':<14}{_dollars(run.cost_usd)}"
    middle = f" over all tasks, median {_duration(run.median_seconds)}" if run.seconds is not None else ""
    yield f"  {'Time':<14}{_duration(run.seconds)}{middle}"
    yield from (f"  {'Error':<14}{number:,} × {message}" for message, number in run.errors.items())
    yield from (f"  {'Leak flag':<14}{task}: {clip('; '.join(flags), 200)}" for task, flags in run.leak_flags.items())


def _together(scores: Scores) -> list[tuple[str, float]]:
    if not (combined := scores.combined):
        return []
    passes = [(f"pass@{k}", share) for k, share in combined.pass_at_k.items()]
    return [*passes, ("Majority vote", combined.majority_vote)]


def _reading(pair: Comparison) -> str:
    if pair.p_value >= _SIGNIFICANT:
        return "could be chance"
    return f"{pair.first if pair.only_first > pair.only_second else pair.second} is better"


def _percent(share: float | None) -> str:
    return "–" if share is None else f"{share:.1%}"


def _dollars(amount: float | None) -> str:
    return "unknown" if amount is None else f"${amount:,.{4 if 0 < amount < 1 else 2}f}"


def _duration(seconds: float | None) -> str:
    if seconds is None:
        return "unknown"
    if seconds < 120:
        return f"{seconds:.1f} s"
    return f"{seconds / 60:.1f} min" if seconds < 7200 else f"{seconds / 3600:.1f} h"


def _words(outcome: str) -> str:
    return outcome.replace("_", " ")
