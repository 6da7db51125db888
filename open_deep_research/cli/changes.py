"""The difference between two versions of a report, for a terminal."""

from rich.console import Console

from open_deep_research.cli.output import harmless
from open_deep_research.core.result import Result

_SIGNS = {"removed": ("-", "red"), "added": ("+", "green")}


def show_changes(result: Result) -> None:
    """Print the removed and added lines on stderr, since stdout has the report."""
    if not (result.revision and result.report):
        return
    revision, console = (
        result.revision,
        Console(stderr=True, soft_wrap=True, markup=False, highlight=False, emoji=False),
    )

    def show(text: str, style: str) -> None:
        console.print(harmless(text), style=style)

    show(f"Version {revision.version}, from run {revision.of}. {revision.summary}", "bold")
    if revision.earlier_title != result.report.title:
        show("\nChanged: the title", "bold")
        show(f"- {revision.earlier_title}", "red")
        show(f"+ {result.report.title}", "green")
    for section in revision.sections:
        if section.change != "kept":
            show(f"\n{section.change.capitalize()}: {section.heading or 'the opening'}", "bold")
        for line in section.lines:
            if line.change != "kept":
                sign, colour = _SIGNS[line.change]
                show(f"{sign} {line.text}", colour)
    console.print()
