"""A scripted team that writes a report on towers."""

import json
import re

from tests.support.model_server import call
from tests.support.scenes import page

TOWERS = {
    "north": "The north tower is 41 metres tall and was lit in 1871.",
    "south": "The south tower is 28 metres tall and was lit in 1902.",
    "east": "The east tower was pulled down in 1950.",
    "guide": "A guidebook gives the north tower as 44 metres tall.",
}
TOPIC = "The towers of Skerrow"


def approve(prompt):
    """A verifier's model that finds nothing wrong but what it is given a hint about."""
    claims = re.findall(r"^Claim (\d+):.*\n.*(?:\nHint: .*? missed (.*))?", prompt.last, re.MULTILINE)
    return "\n".join(
        f"{number}: not found | The evidence lacks {missed}." if missed else f"{number}: supported | Fine."
        for number, missed in claims
    )


def echo(prompt):
    """A writer that repeats each passage with its label."""
    return "\n\n".join(f"{text} {prompt.label(text)}" for text in TOWERS.values() if text in prompt.last)


def reflection(gaps=(), conflicts=(), analysis=None):
    return json.dumps({"gaps": gaps, "conflicts": conflicts, "analysis": analysis})


def script_report(server, site, subtopics=("north", "south")):
    """A researcher whose task starts with a page's name reads that page and reports its fact."""
    for name, text in TOWERS.items():
        site.add(f"/{name}", page(text, title=f"About {name}"))

    def researcher(prompt):
        name = prompt.task.split()[0]
        if name == "Try":
            return call("final_answer", answer="STANDS")
        if not prompt.turn:
            return call("visit_page", url=f"{site.url}/{name}")
        text = re.search(r"\n\n(.+)\n</data>", prompt.last)[1]
        return call("final_answer", answer=f"{text} {prompt.label(text)}")

    plan = [{"title": name, "question": f"{name} tower: what is known?"} for name in subtopics]
    brief = json.dumps({"title": "Towers", "assumptions": ["Only lighthouses"], "subtopics": plan})
    server.script(
        scope=f"Here:\n```json\n{brief}\n```",
        researcher=researcher,
        reflect=reflection(),
        report=echo,
        check=approve,
        repair="No changes.",
    )
