"""A scripted team that writes a report in sections, and then revises it."""

import json
import re

from open_deep_research.core.settings import load_settings
from tests.support.reports import TOWERS, script_report

GUIDE = "In the section on the north tower, add what the guidebook says. Keep the rest."


def run_folder(run_id):
    return load_settings().storage.runs / run_id


def edits(**edit):
    return json.dumps({"edits": [edit]})


def given_section(prompt):
    return re.search(r"The section:\n<data>\n(.*?)\n</data>", prompt.last, re.DOTALL)[1]


def with_guide(prompt):
    return f"{given_section(prompt)} {TOWERS['guide']} {prompt.label('guidebook gives')}"


def _in_sections(prompt):
    north, south, east = (prompt.label(f"{name} tower {verb}") for name, verb in _FACTS)
    return f"""{TOWERS["north"][:-1]} {north}. {TOWERS["south"][:-1]} {south}.

## North

The north tower is 41 metres tall {north}.  It was *lit* in 1871 {north}. The north tower has 212 steps {north}.
The north tower is painted in red and white stripes.

## Heights

| Tower | Metres |
|---|---|
| north | 41 {north} |
| south | 28 {south} |

## East

{TOWERS["east"][:-1]} {east}."""


_FACTS = [("north", "is"), ("south", "is"), ("east", "was")]


def script_first_version(server, site):
    """The report has a table, a disputed claim and an uncited one. The revision adds a sentence to "North"."""
    script_report(server, site, ("north", "south", "east"))
    server.script(
        report=_in_sections,
        edits=edits(action="change", section=2, research=["guide book: what does it say?"]),
        section=with_guide,
    )
