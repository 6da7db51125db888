import io
import os
import signal
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from PIL import Image

import open_deep_research as odr
from open_deep_research.documents import isolated
from open_deep_research.documents.backends import MediaBackends
from open_deep_research.documents.html.reader import NeedsJavaScriptError
from open_deep_research.documents.isolated import IsolatedConverter
from tests.support.model_server import call
from tests.support.scenes import PROJECT, page, script_calls

PDF = PROJECT / "data/sample/seabird-survey.pdf"


def picture():
    Image.new("RGB", (300, 200), "grey").save(data := io.BytesIO(), "PNG")
    return data.getvalue()


def test_threads_get_the_same_document_as_in_process():
    with ThreadPoolExecutor(8) as pool:
        documents = list(pool.map(IsolatedConverter().convert, [PDF] * 16))
    assert documents == [odr.MarkdownConverter().convert(PDF)] * 16


def test_a_refusal_keeps_its_words():
    with pytest.raises(odr.DocumentError, match=r"Cannot read a\.txt: it is empty"):
        IsolatedConverter().convert_bytes(b"", name="a.txt")


def test_a_page_that_needs_javascript_keeps_its_error_type():
    shell = b'<!doctype html><div id="root"></div><script src="app.js"></script>'
    with pytest.raises(NeedsJavaScriptError, match=r"Cannot read a\.html: "):
        IsolatedConverter().convert_bytes(shell, name="a.html")


def test_a_parser_that_takes_too_long_costs_one_document():
    slow = page(*["<table><tr><td>a<td>b</table>"] * 6000).encode()
    with pytest.raises(odr.DocumentError, match="took more than"):
        IsolatedConverter(seconds=0.001 - 3 * len(slow) / 1e6).convert_bytes(slow, whole_page=True)
    assert "puffins" in IsolatedConverter().convert(PDF).text_content


def test_a_parser_that_crashes_costs_one_document_and_not_the_run(server, site, monkeypatch):
    exchange = isolated._Worker.exchange

    def crash_on_bad_page(worker, job):
        if b"poison" in job[0]:
            os.kill(worker.process.pid, signal.SIGSEGV)
        return exchange(worker, job)

    monkeypatch.setattr(isolated._Worker, "exchange", crash_on_bad_page)
    script_calls(server, [call("visit_page", url=site.add(f"/{word}", page(word))) for word in ("poison", "fine")])
    assert odr.ask("Look.", **server.settings()).status == "answered"
    crashed, read = server.seen_by("researcher")[1].texts[-2:]
    assert "crashed the parser" in crashed
    assert "fine" in read


def test_media_backends_run_in_the_calling_process_and_their_time_does_not_count():
    def ocr(image):
        time.sleep(3.2)
        return f"read by {os.getpid()}"

    document = IsolatedConverter(seconds=3, senses=MediaBackends(ocr=ocr)).convert_bytes(picture())
    assert f"read by {os.getpid()}" in document.text_content
