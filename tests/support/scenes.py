"""Pages and scripts that several tests share."""

import re
import subprocess
import sys
from pathlib import Path

from tests.support.model_server import call, code, error

PROJECT = Path(__file__).parents[2]
FACT = "The Marrow Point lighthouse is 41 metres tall."
QUESTION = "How tall is the Marrow Point lighthouse, in metres?"


def page(*paragraphs, title="Lighthouses"):
    return f"<html><title>{title}</title><main><h1>{title}</h1>{''.join(f'<p>{p}</p>' for p in paragraphs)}</main>"


def filler(count, word="harbour"):
    sentence = "Entry {n} of the {word} register notes calm water, a light wind and nothing else of interest. "
    return [sentence.format(n=n, word=word) * 5 for n in range(count)]


def report(prompt):
    return call("final_answer", answer=f"It is 41 metres tall {prompt.label('41 metres')}.")


def final(prompt):
    return f"The tower is 41 metres tall {prompt.label('41 metres')}.\nFINAL ANSWER: 41"


def script_lookup(server, site):
    """The manager delegates, the researcher reads one page, and all cite it. Gives the page's address."""
    url = site.add("/light", page("Ships pass here daily.", f"It was built in 1871. {FACT} Its lamp is white."))
    server.script(
        manager=lambda prompt: code(
            f"final_answer('41 {prompt.label('41 metres')}')"
            if prompt.turn
            else "print(search_agent('Find its height'))"
        ),
        researcher=lambda prompt: report(prompt) if prompt.turn else call("visit_page", url=url),
        writer=final,
    )
    return url


def script_code(server, *sources):
    """The manager runs each source in turn, then finishes."""
    server.script(manager=[*map(code, sources), code("final_answer('done')")], writer="FINAL ANSWER: done")


def script_calls(server, *turns):
    """One researcher takes each turn, then finishes."""
    script_code(server, "print(search_agent('Look around'))")
    server.script(researcher=[*turns, call("final_answer", answer="Looked.")])


def odr_command(*arguments):
    return [str(Path(sys.executable).with_name("odr")), *map(str, arguments)]


def odr(*arguments, **options):
    return subprocess.run(odr_command(*arguments), capture_output=True, text=True, timeout=200, **options)


def script_survey(server, site, towers=("north", "south", "east")):
    """Researchers read one page each, side by side, and the manager adds up their figures a step later.

    Every reply follows from its prompt alone. Gives the right answer.
    """
    for number, tower in enumerate(towers, 1):
        site.add(f"/{tower}", page(*filler(20, tower), f"The {tower} tower rises {number * 10} metres.", title=tower))

    tasks = [f"{tower} tower" for tower in towers]

    def researcher(prompt):
        tower = prompt.task.split()[0]
        if height := re.search(r"rises (\d+) metres", prompt.last):
            return call("final_answer", answer=f"Height={height[1]} {prompt.label('rises')}")
        if prompt.turn % 2:
            return call("find_on_page_ctrl_f", search_string="rises")
        return call("visit_page", url=f"{site.url}/{tower}")

    def manager(prompt):
        steps = [
            f"import random, re\nreports = search_agents({tasks})\nlot = random.random()",
            "total = sum(int(n) for n in re.findall(r'Height=(\\d+)', str(reports)))\nprint(lot)",
            "final_answer(f'Total={total}')",
        ]
        return code(steps[min(prompt.turn, 2)])

    def writer(prompt):
        total = re.search(r"Total=(\d+)", prompt.last)
        labels = "".join(sorted(set(re.findall(r"(\[@\w+\]) (?:\(§|\w+: )", prompt.last))))
        return f"Each tower rises so many metres {labels}.\nFINAL ANSWER: {total[1] if total else 'a guess'}"

    server.script(manager=manager, researcher=researcher, writer=writer)
    return str(sum(range(10, 10 * len(towers) + 1, 10)))


def script_long_browse(server, site, steps):
    """A researcher pages on for `steps` steps. The fact is on the third page, and it takes no note of it."""
    url = site.add("/long", page(*filler(28), FACT, *filler(steps * 13, "quay"), title="Register"))
    turns = [call("visit_page", url=url), *[call("page_down")] * (steps - 2), report]
    server.script(
        manager=lambda p: code(
            f"final_answer('41 {p.label('41 metres')}')" if p.turn else f"search_agent({QUESTION!r})"
        ),
        researcher=turns,
        writer=final,
    )


def refuse_past(tokens, message="This model's maximum context length is {limit} tokens. You sent {sent} tokens."):
    """For `server.before`: a context window."""
    return lambda prompt: prompt.tokens > tokens and error(400, message.format(limit=tokens, sent=prompt.tokens))
