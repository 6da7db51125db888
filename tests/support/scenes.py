"""Pages and scripts that several tests share."""

import subprocess
import sys
from pathlib import Path

from tests.support.model_server import call, code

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
