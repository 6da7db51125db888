"""Photographs each view of the dashboard, at two widths and in both themes, and times the opening of a long run.

    .venv/bin/python scripts/screenshots.py FOLDER

The model, its prices and the search service are scripted, and the pages are those of data/sample on loopback.
`citation-desktop-light.png` is the README's picture.
"""

import json
import os
import statistics
import sys
import tempfile
import threading
import time
from functools import partial
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

import tests.conftest  # noqa: F401  (drops every key, and refuses connections beyond loopback)
from open_deep_research import Library
from open_deep_research.cli.main import main as odr
from open_deep_research.search.base import Hit
from tests.server.test_page import chromium, write_long_run
from tests.support.dashboard import dashboard
from tests.support.model_server import ModelServer, call, code
from tests.support.reports import approve, reflection
from tests.support.scenes import PROJECT
from tests.support.search_fakes import FakeSerper
from tests.support.site import Response, Site

SIZES = {"desktop": {"width": 1440, "height": 900}, "phone": {"width": 390, "height": 844}}
TOPIC = "How has Skerrow changed since its lighthouse was built?"
# A task: its query, its page, and words of the passage that answers it.
TASKS = {
    "Who built the lighthouse, and how has its light changed?": (
        "Marrow Point lighthouse history",
        "lighthouse.html",
        "designed by",
    ),
    "What became of the herring trade?": ("Skerrow herring fleet decline", "history.md", "112 boats"),
    "How are the island's seabirds faring?": ("Skerrow seabird survey 2023", "seabird-survey.pdf", "4,310 pairs"),
    "Where does the island's electricity come from?": (
        "Skerrow council wind turbines",
        "council-minutes.txt",
        "71 percent",
    ),
}
REPORT = """Skerrow has turned from a herring port into an island of sheep, seaweed farming and summer visitors {1}.
Wind now supplies most of its electricity {3}.

## The lighthouse

The engineer Ilse Varrick designed the tower, and its lamp was first lit on 9 October 1871 {0}.

## Work and energy

At the peak, in 1893, 112 boats worked from Port Ansel {1}. The last curing yard closed in 1951 {1}. Two wind turbines
supplied 71 percent of the island's electricity {3}. A third was put off until the birds are counted again {3}.

## Seabirds

| Species | Pairs in 2018 | Pairs in 2023 |
|---|---|---|
| Puffin {2} | 3,650 | 4,310 |
| Kittiwake {2} | 2,120 | 1,480 |

Kittiwakes declined for lack of sand eels {2}.
"""
FINDINGS = {
    "Ilse Varrick designed Marrow Point Lighthouse.": "lighthouse",
    "Marrow Point Lighthouse stands on Skerrow.": "lighthouse",
    "Ilse Varrick was born in Drummoch.": "history",
    "Ilse Varrick came to Skerrow in 1867.": "history",
    "Ilse Varrick built the breakwater at Port Ansel.": "history",
    "Port Ansel is the only town of Skerrow.": "history",
    "Gannet Stack lies off Skerrow.": "seabirds",
    "Skerrow Island Council meets in Port Ansel.": "council",
}
QUESTIONS = {
    "How many more pairs of puffins nested on Skerrow in 2023 than in 2018?": "660",
    "By how many pairs did Skerrow's puffins grow between the two surveys?": "660",
    "How many pairs of kittiwakes did Skerrow lose between 2018 and 2023?": "640",
}


def script(server, site, gate):
    tasks = list(TASKS)
    for _, name, _ in TASKS.values():
        kind = "text/html" if name.endswith("html") else "text/plain"
        site.add(f"/{name}", Response((PROJECT / "data/sample" / name).read_bytes(), content_type=kind))
    hits = {query: [Hit(f"{site.url}/{name}", query, query)] for query, name, _ in TASKS.values()}
    os.environ.update(FakeSerper(site, hits.get).environment)

    def researcher(prompt):
        task = next(task for task in tasks if task in prompt.task)
        query, name, words = TASKS[task]
        steps = [
            call("web_search", query=query),
            call("visit_page", url=f"{site.url}/{name}"),
            call("find_on_page_ctrl_f", search_string=words),
        ]
        if prompt.turn < len(steps):
            return steps[prompt.turn]
        if task == tasks[-1]:
            gate.wait(300)
        return call("final_answer", answer=f"The page answers this, at “{words}” {prompt.label(words)}.")

    def manager(prompt):
        if not prompt.turn:
            return code(f"print(search_agent({tasks[2]!r}))", "The survey should give both counts.")
        return code(f"gain = 4310 - 3650\nfinal_answer(f'{{gain}} {prompt.label('4,310')}')", "Now the difference.")

    titles = ["The lighthouse", "Fishing and trade", "Seabirds"]
    plan = [{"title": title, "question": task} for title, task in zip(titles, tasks, strict=False)]
    doubt = "partly supported | The survey says “probably”; the claim states it as certain."
    server.script(
        scope=json.dumps(
            {
                "title": "Skerrow since 1871: from herring to wind",
                "assumptions": ["The period is 1871 to today"],
                "subtopics": plan,
            }
        ),
        researcher=researcher,
        reflect=[reflection(gaps=tasks[3:]), reflection()],
        report=lambda prompt: REPORT.format(*(prompt.label(words) for _, _, words in TASKS.values())),
        check=lambda prompt: "\n".join(
            f"{line.partition(':')[0]}: "
            + (
                doubt
                if f"Claim {line.partition(':')[0]}: Kittiwakes declined" in prompt.last
                else "supported | The passage states each part of this."
            )
            for line in approve(prompt).splitlines()
        ),
        repair="No changes.",
        manager=manager,
        writer=lambda prompt: (
            f"There were 4,310 pairs in 2023, up from 3,650 {prompt.label('4,310')}.\nFINAL ANSWER: 660"
            if "4,310" in prompt.text
            else "FINAL ANSWER: Unable to determine"
        ),
    )


def prepare(server, site):
    for text, topic in FINDINGS.items():
        source = {"url": f"{site.url}/history.md", "title": "A short history of Skerrow", "quote": text}
        Library().add(text, kind="finding", topics=[topic], sources=[source], confidence="checked")
    rows = [
        {"id": f"q{n}", "question": question, "answer": answer}
        for n, (question, answer) in enumerate(QUESTIONS.items(), 1)
    ]
    Path("seabirds.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    flags = [*server.flags(), "--search", "serper", "--price", "2,8"]
    odr(["batch", "seabirds.jsonl", *flags])
    odr(["batch", "seabirds.jsonl", *flags, "--run-name", "pilot", "--limit", "2"])


def photograph(tab, folder, name, ready):
    tab.locator(ready).first.wait_for()
    for size, viewport in SIZES.items():
        tab.set_viewport_size(viewport)
        for theme in ("light", "dark"):
            tab.emulate_media(color_scheme=theme)
            tab.screenshot(path=folder / f"{name}-{size}-{theme}.png")
        if tab.evaluate("document.documentElement.scrollWidth > innerWidth"):
            print(f"{name} is wider than the {size}")
    tab.set_viewport_size(SIZES["desktop"])


def tour(tab, url, folder, gate):
    shoot = partial(photograph, tab, folder)
    tab.goto(url)
    shoot("ask", ".recent")
    tab.get_by_label("Report", exact=True).check()
    tab.get_by_label("Check the plan first").check()
    tab.get_by_label("Question").fill(TOPIC)
    shoot("ask-report", ".review-plan")
    tab.keyboard.press("Enter")
    shoot("plan", ".plan-form")
    tab.get_by_role("button", name="Approve").click()
    tab.locator(".gaps .step:nth-child(3)").wait_for()
    tab.get_by_label("Remark", exact=True).fill("Say what the figures mean for the people who live there.")
    tab.keyboard.press("Enter")
    shoot("live", ".said li")
    gate.set()
    shoot("report", ".prose")
    tab.locator(".prose .cite").nth(2).click()
    shoot("citation", ".reader mark")
    tab.locator(".prose td .cite").first.click()
    shoot("source-table", ".reader table")
    tab.goto(f"{url}/#/")
    tab.get_by_role("button", name="Options").click()
    tab.get_by_label("Budget in dollars").fill("0.002")
    tab.get_by_label("Question").fill(next(iter(QUESTIONS)))
    tab.keyboard.press("Enter")
    shoot("limit", ".raise")
    tab.goto(f"{url}/#/history")
    shoot("history", ".entry")
    tab.get_by_role("button", name="Delete", exact=True).first.click()
    shoot("delete", ".deletion li")
    tab.goto(f"{url}/#/batches")
    shoot("batches", ".entry .meter")
    tab.get_by_role("link", name="seabirds").click()
    shoot("batch", ".compared")
    tab.get_by_text("Compare with").click()
    tab.get_by_role("link", name="pilot").click()
    shoot("comparison", ".change")
    tab.go_back()
    tab.get_by_role("link", name="more pairs").click()
    shoot("answer", ".prose")
    tab.get_by_role("link", name="Replay").click()
    tab.get_by_label("Position").press("End")
    shoot("replay", ".lane[data-role=writer]")
    tab.goto(f"{url}/#/library")
    shoot("library", ".note")
    tab.get_by_label("Graph", exact=True).check()
    shoot("graph", ".node")


def time_long_run(browser, url):
    """From a new tab's navigation, with an empty cache, until the last event is drawn."""
    run_id, seconds = write_long_run("output"), []
    for _ in range(5):
        tab = browser.new_page(viewport=SIZES["desktop"])
        started = time.perf_counter()
        tab.goto(f"{url}/#/runs/{run_id}", wait_until="commit")
        tab.wait_for_function("() => document.querySelector('.board')?.dataset.events === '5011'")
        seconds.append(round(time.perf_counter() - started, 2))
        tab.close()
    print(f"A run of 5,011 events opens in {statistics.median(seconds)} s, the median of {seconds}")


def main():
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    folder, gate = Path(sys.argv[1]).resolve(), threading.Event()
    with tempfile.TemporaryDirectory() as home, Site() as site, ModelServer() as server, chromium() as browser:
        os.chdir(home)
        os.environ.update(ODR_HOME=home, ODR_ROBOTS="false", ODR_BROWSER="none", ODR_PRICE="2,8")
        server.name = "scripted"
        script(server, site, gate)
        prepare(server, site)
        with dashboard(**server.settings(search="serper", max_cost=2)) as url:
            tab = browser.new_page(viewport=SIZES["desktop"], reduced_motion="reduce")
            tab.on("pageerror", print)
            tour(tab, url, folder, gate)
            tab.close()
            time_long_run(browser, url)


if __name__ == "__main__":
    main()
