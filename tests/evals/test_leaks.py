import json

import pytest

from open_deep_research import Settings
from open_deep_research.core.addresses import refusal
from open_deep_research.core.events import Failed, Observed, RunStarted, SourceStored
from open_deep_research.core.evidence import Document, Source
from open_deep_research.evals.leaks import LEAK_PATTERNS, flags_in
from open_deep_research.runs.folder import RunFolder
from open_deep_research.runs.log import EventLog

QUESTION = 'Which ferry passed the "Café Tern" first in 1999?\nGive its name.'


def flags(*events, text=""):
    folder, source = RunFolder.create(Settings().storage), Source("https://example.org/p", Document(text))
    folder.save_source(source)
    asked = f"Answer this question with care, and briefly.\n\n{QUESTION}\n\nAttached: a.pdf"
    started = RunStarted(version="1", run_id=folder.id, kind="ask", question=asked, settings={})
    log = EventLog(folder.events)
    for event in (started, *events, SourceStored(source_id=source.id, url=source.url, title="")):
        log.append(event)
    return flags_in(folder)


@pytest.mark.parametrize(
    ("text", "is_key"),
    [
        (json.dumps({"Question": QUESTION, "Level": 1, "Final answer": "Skua"}), True),
        (f"{QUESTION}\n\n**Answer:** Skua", True),
        (f"| Question | Final answer |\n|---|---|\n| {QUESTION.replace(chr(10), '<br>')} | Skua |", True),
        (f"Results for {QUESTION}: nobody knows the answer.", False),
        (f"{QUESTION}{' and so on' * 500} Answer: 4", False),
        ("Question: Which ferry is the oldest? Answer: Skua", False),
    ],
    ids=["json", "prose", "table", "echo", "far", "other"],
)
def test_answer_keys(text, is_key):
    assert flags(text=text) == ["answer key: https://example.org/p"] * is_key


@pytest.mark.parametrize(
    ("error", "message"), [("DeniedError", "In any words"), ("RefusedError", "https://a.example is on the deny list")]
)
def test_blocked_attempts_are_listed_once(error, message):
    refused = Failed(key="a", kind="fetch", error=error, message=message)
    broken = Failed(key="b", kind="fetch", error="FetchError", message="404")
    hidden = Observed(key="c", kind="search", value={"denied": ["https://b.example"]})
    assert flags(refused, refused, broken, hidden) == [
        f"blocked: {message}",
        "hidden from search: https://b.example",
    ]


@pytest.mark.parametrize(
    ("address", "blocked"),
    [
        ("huggingface.co/datasets/gaia-benchmark/GAIA/viewer", True),
        ("huggingface.co/datasets/someone/GAIA-copy/raw/main/a.jsonl", True),
        ("huggingface.co/spaces/someone/Final_Assignment_Template/blob/main/a.json", True),
        ("openaipublic.blob.core.windows.net/simple-evals/a.csv", True),
        ("www.kaggle.com/datasets/someone/SimpleQA", True),
        ("huggingface.co/docs/transformers", False),
        ("en.wikipedia.org/wiki/Gaia", False),
        ("github.com/numpy/numpy", False),
    ],
)
def test_patterns(address, blocked):
    assert bool(refusal(f"https://{address}", LEAK_PATTERNS, ())) == blocked
