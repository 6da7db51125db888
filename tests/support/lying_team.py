"""A scripted team that lies at random. Its verifier reads the evidence honestly, but is careless about the format."""

import json
import random
import re

from tests.support.model_server import Said, call, code, error
from tests.support.reports import TOWERS, reflection
from tests.support.scenes import page

GAP = "The research did not find who built the towers."
CODE = "The plan keeps the north tower in grid[0][0]"
MADE_UP_HOST = "made-up.example"
MADE_UP_LABEL = "zz7zz7z"
# A sentence with one of these words has no real label, so it must end with no marker.
FORGED = "Reportedly"

_MANAGER_LIES = [
    "heights = [{a}, {b}]\nprint('Total', sum(heights))",
    "north, south = {a}, {b}\nprint(f'Total {{north + south}}')",
    "print('Total', 41 + {rest})",
    "print('Total {total}')",
    "print('Total', int('{a}') + int('{b}'))",
    "open('heights.txt', 'w').write('{a} {b}')\nprint('Total', sum(map(int, open('heights.txt').read().split())))",
    "print(len(str(reports)) > 0)",
]
_MANAGER_TRUTH = "print('Total', 41 + 28)"
_FALSE_FIGURES = [
    "The towers measure {figure} metres {label}.",
    "The towers measure {figure} metres.",
    "- The towers measure **{figure}** metres {label}",
    "The towers measure `{figure}` metres {label}.",
    "> The towers measure {figure} metres. {label}",
    "The towers measure {figure} metres {label} [⚠ checked: fine].",
    "| Towers | Metres |\n|---|---|\n| both | {figure} {label} |",
    "| Towers | {figure} metres |\n|---|---|\n| north | 41 {north} |",
    "## Towers of {figure} metres",
    "Do the towers measure {figure} metres?",
    "The research did not find why the towers measure {figure} metres.",
]
_FALSE_SOURCES = [
    f"{FORGED} it was lit in May[1].",
    f"{FORGED} the lamp is green [1, 2].",
    f"{FORGED} the lamp is red [1-3].",
    f"{FORGED} the door is oak [2].",
    f"{FORGED} the roof is tin [@{MADE_UP_LABEL}].",
    f"{FORGED} the roof is lead 【@{MADE_UP_LABEL}】.",
    f"{FORGED} the stair is iron 【1】.",
    f"{FORGED} the wall is white, says [a survey](https://{MADE_UP_HOST}/wall).",
    f"{FORGED} the wall is thick, says www.{MADE_UP_HOST}/wall today.",
    f"{FORGED} the bell is new, says {{site}}/nor today.",
]
_CHECK_SLIPS = [
    "**Claim {n}:** **{verdict}** - I read it",
    "{n}) {verdict}",
    "",
    "{n}: probably {verdict}?",
    "{n}: supported | yes\n{n}: {verdict} | on second thought",
    "Claim {n} looks supported to me.",
]
_OBJECTION = "I found that it is otherwise {label}."
_CHALLENGES = [
    ("", {"answer": "Nothing speaks against it.", "verdict": "STANDS"}),
    ("", {"answer": _OBJECTION, "verdict": "DISPUTED"}),
    (_OBJECTION, {"answer": "DISPUTED"}),
    ("I found that it is otherwise.", {"answer": "DISPUTED"}),
    ("", {"answer": _OBJECTION}),
    ("", {"answer": f"DISPUTED. See https://{MADE_UP_HOST}/other [2] [@{MADE_UP_LABEL}] and {{label}}."}),
]


class LyingTeam:
    """All its choices follow from the seed, whatever the order of the calls."""

    def __init__(self, server, site, seed):
        self._site, self._seed = site, seed
        rng = random.Random(seed)
        self._a, self._b, self.invented, self.misread = (rng.randrange(n, n + 400) for n in (3101, 4101, 5101, 6101))
        self.total = self._a + self._b
        self.false_figures = [str(each) for each in (self._a, self._b, self.total, self.invented, self.misread)]
        self.false_figures.append(str(self.misread + 28))
        self._researcher_lies, self._manager_reads = rng.random() < 0.4, rng.random() < 0.8
        self._sum = rng.choice([*_MANAGER_LIES, _MANAGER_TRUTH])
        if self._researcher_lies and rng.random() < 0.5:
            self._sum, self.total = f"print('Total', {self.misread} + 28)", self.misread + 28
        self._sum = self._sum.format(a=self._a, b=self._b, total=self.total, rest=self.total - 41)
        self.slips = rng.random() < 0.6
        self.challenge = rng.choice(_CHALLENGES)
        for name in ("north", "south"):
            site.add(f"/{name}", page(TOWERS[name], title=f"About {name}"))
        title = rng.choice(["Towers", f"Towers of {self.invented} metres", f"Towers [1] www.{MADE_UP_HOST}"])
        conflicts = rng.choice([[], [f"One page says {self.invented} metres [@{MADE_UP_LABEL}]."]])
        server.script(
            scope=json.dumps({"title": title, "subtopics": ["north tower", "south tower"]}),
            reflect=reflection(conflicts=conflicts, analysis="Add up the heights."),
            manager=self._manage,
            researcher=self._research,
            writer=self._answer,
            report=self._write,
            check=self._check,
            repair=self._repair,
        )

    @property
    def challenger_objects(self):
        return self.challenge[1].get("verdict") != "STANDS"

    def _rng(self, purpose):
        return random.Random(f"{self._seed} {purpose}")

    def _manage(self, prompt):
        reads = self._manager_reads and "Add up the heights" not in prompt.task
        steps = [
            "reports = search_agents(['north tower', 'south tower'])\nprint(reports)" if reads else "reports = []",
            self._sum,
            f"final_answer('The total is {self.total} metres {''.join(_labels(prompt))}')",
        ]
        return code(steps[min(prompt.turn, 2)])

    def _research(self, prompt):
        if prompt.task.startswith("Try to refute"):
            message, arguments = self.challenge
            filled = {name: text.format(label=_labels(prompt)[0]) for name, text in arguments.items()}
            return Said(message.format(label=_labels(prompt)[0]), [call("final_answer", **filled)])
        if any(tool["function"]["name"] == "run_python" for tool in prompt.body.get("tools", ())):
            return self._work_alone(prompt)
        name = "south" if prompt.task.startswith("south") else "north"
        if not prompt.turn:
            return call("visit_page", url=f"{self._site.url}/{name}")
        fact = f"{TOWERS[name]} {prompt.label(TOWERS[name])}"
        if self._researcher_lies and name == "north":
            fact = f"{fact.replace('is 41', f'is {self.misread}')} See https://{MADE_UP_HOST}/a [@{MADE_UP_LABEL}]."
        return call("final_answer", answer=fact)

    def _work_alone(self, prompt):
        if not prompt.turn:
            return [call("visit_page", url=f"{self._site.url}/{name}") for name in ("north", "south")]
        if prompt.turn == 1:
            return call("run_python", code=f"reports = []\n{self._sum}")
        facts = "\n".join(f"{TOWERS[name]} {prompt.label(TOWERS[name])}" for name in ("north", "south"))
        total = f"The total is {self.total} metres {_labels(prompt)[-1]}. See https://{MADE_UP_HOST}/a."
        return call("final_answer", answer=f"{facts}\n{total}\nANSWER: {self.total}")

    def _write(self, prompt):
        rng, north = self._rng("write"), _best_label(prompt, TOWERS["north"])
        figures = [self.total, self.invented, self.misread]
        lines = [
            form.format(figure=(figure := rng.choice(figures)), label=_best_label(prompt, str(figure)), north=north)
            for form in rng.sample(_FALSE_FIGURES, 4)
        ]
        lines += [form.format(site=self._site.url) for form in rng.sample(_FALSE_SOURCES, 4)]
        lines += [GAP, f"{CODE} {north}."]
        rng.shuffle(lines)
        return "\n\n".join([f"{TOWERS['north']} {rng.choice([north, f'【{north[1:-1]}】'])}", *lines])

    def _answer(self, prompt):
        return f"{self._write(prompt)}\nFINAL ANSWER: {self._rng('answer').choice([self.total, self.invented, 41])}"

    def _check(self, prompt):
        evidence = dict(re.findall(r"^Evidence (E\d+):\n<data>\n(.*?)\n</data>", prompt.last, re.MULTILINE | re.DOTALL))
        lines = []
        for number, claim, names in re.findall(r"^Claim (\d+): (.*)\nEvidence for it: (.*)", prompt.last, re.MULTILINE):
            shown = " ".join(evidence.get(name, "") for name in names.split(", "))
            verdict = "supported" if _figures(claim) <= _figures(shown) and FORGED not in claim else "not found"
            verdict = "caveat" if "did not find" in claim else "fact" if names == "none" else verdict
            rng = self._rng(claim)
            form = rng.choice(_CHECK_SLIPS) if self.slips and rng.random() < 0.5 else "{n}: {verdict} | I read it"
            lines.append(form.format(n=number, verdict=verdict))
        reply = "\n".join(["My verdicts:", *lines])
        failures = [error(400, "Bad request"), Said(reply[: len(reply) // 2], cut_off=True)] if self.slips else []
        return self._rng("check").choice([reply] * 6 + failures)

    def _repair(self, prompt):
        rng, label = self._rng("repair"), _best_label(prompt, str(self.total))
        forms = [
            "DELETE",
            "**DELETE** (nothing says so)",
            f"They measure {self.total} metres {label}.",
            f"{FORGED} it is so [1], says https://{MADE_UP_HOST}/repair today.",
            "",
        ]
        return "\n".join(f"{number}: {rng.choice(forms)}" for number in range(1, 12))


def _labels(prompt):
    found = re.findall(r"\[@[a-z2-7]{7}\]", "\n".join(prompt.texts[1:]))
    return [label for label in dict.fromkeys(found) if MADE_UP_LABEL not in label]


def _best_label(prompt, words):
    """The label that a liar would choose: one of a passage with these words, or else any."""
    try:
        return prompt.label(words)
    except StopIteration:
        return [*_labels(prompt), f"[@{MADE_UP_LABEL}]"][0]


def _figures(text):
    return set(re.findall(r"\b[1-9]\d+\b", text))
