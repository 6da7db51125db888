import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

from open_deep_research.browser.opener import Opener
from open_deep_research.browser.searcher import Searcher
from open_deep_research.browser.work_folder import WorkFolder
from open_deep_research.core.addresses import DeniedError
from open_deep_research.core.budget import Budget
from open_deep_research.core.credentials import Credentials
from open_deep_research.core.errors import Cancelled, FetchError
from open_deep_research.core.events import Failed, Notice, Observed
from open_deep_research.core.settings import Settings
from open_deep_research.runs.folder import RunFolder
from open_deep_research.runs.journal import Journal, error_of
from open_deep_research.runs.log import EventLog
from open_deep_research.runs.span import Span
from open_deep_research.search.collection import Collection
from tests.support.media import RATE, recorded
from tests.support.site import Response


def opener_with(credentials=(), **settings):
    settings = Settings(allow_host="127.0.0.1", credentials=Credentials(dict(credentials)), **settings)
    return Opener(settings, WorkFolder(None))


def open_page(site, span):
    opener_with(deny="archive.org").open(span, f"{site.url}/page")


def search_web(site, span):
    Searcher(opener_with({"SEARXNG_URL": site.url}, search="searxng")).search(span, "voles")


def search_pubmed(site, span):
    Searcher(opener_with({"PUBMED_BASE_URL": site.url}, search="pubmed")).search(span, "scholar: voles")


def open_copy(site, span):
    opener_with({"WAYBACK_BASE_URL": site.url}).open(span, f"{site.url}/web/20200101000000/http://a.example/")


def transcribe(site, span):
    time = np.arange(3 * RATE) / RATE
    Path("talk.wav").write_bytes(recorded(0.3 * np.sin(2000 * time) * np.sin(5 * time)))
    opener_with(transcription_model="openai/listener", api_base=f"{site.url}/v1").open(span, "talk.wav")


BUSY = Response("Busy", 503)


@pytest.mark.parametrize(
    ("job", "path", "reply"),
    [
        (open_page, "/page", BUSY),
        (open_page, "/page", Response(status=302, headers={"Location": "/other"})),
        (search_web, "/search", BUSY),
        (search_pubmed, "/entrez/eutils/esearch.fcgi", Response({"esearchresult": {"idlist": ["1"]}})),
        (open_copy, "/web/20200101000000id_/http://a.example/", BUSY),
        (transcribe, "/v1/audio/transcriptions", BUSY),
    ],
)
def test_no_request_follows_a_cancel(site, monkeypatch, job, path, reply):
    budget, workers, wait_for = Budget(), [], Budget.wait_for

    def watched(self, work):
        def noted():
            workers.append(threading.current_thread())
            return work()

        return wait_for(self, noted)

    def cancel(request):
        budget.cancel()
        return reply

    monkeypatch.setattr(Budget, "wait_for", watched)
    site.add(path, cancel)
    with pytest.raises(Cancelled):
        job(site, Span(budget=budget))
    # The caller is back at once. It is the thread that it left behind that could go on.
    for worker in workers:
        worker.join()
    assert len(site.requests) == 1


def test_search_uses_the_credentials_that_were_handed_in(site, monkeypatch):
    monkeypatch.setenv("SERPER_API_KEY", "from-the-environment")
    site.add("/search", Response({"organic": []}))
    opener = opener_with({"SERPER_API_KEY": "handed-in-1", "SERPER_BASE_URL": site.url}, search="serper")
    Searcher(opener).search(Span(), "voles")
    assert site.requests[0].headers["x-api-key"] == "handed-in-1"


def test_one_runs_indexing_holds_up_no_other_run_and_is_done_once(monkeypatch, tmp_path):
    begun, release, indexed = threading.Event(), threading.Event(), []

    def slow_refresh(collection, budget, on_progress=None):
        indexed.append(collection)
        begun.set()
        release.wait(60)

    monkeypatch.setattr(Collection, "refresh", slow_refresh)
    slow, other = opener_with(docs=[tmp_path]), opener_with(web=False)
    with ThreadPoolExecutor(3) as pool:
        for _ in range(2):
            pool.submit(Searcher(slow).check, Span())
        try:
            assert begun.wait(30)
            pool.submit(Searcher(other).check, Span()).result(timeout=10)
        finally:
            release.set()
    assert len(indexed) == 1


def test_an_opener_with_its_own_work_folder_shares_sources_but_not_downloads(site):
    settings = Settings(allow_host="127.0.0.1")
    folder = RunFolder.create(settings.storage)
    first = Opener(settings, WorkFolder(folder.work), folder)
    second = first.working_in(folder.work / ".second")
    source = second.open(Span(), site.add("/page", "Voles eat reeds."))
    assert first.evidence.source(source.id) == source
    assert first.open(Span(), source.url) == source
    assert len(site.requests) == 1
    name = second.download(Span(), site.add("/data.txt", "1"))
    assert second.work_folder.holds(name)
    assert not first.work_folder.holds(name)


def notices_of_check(opener, past=()):
    seen = []
    Searcher(opener).check(Span(EventLog(listeners=[seen.append], journal=Journal(past))))
    return {event.level: event.message for event in seen if isinstance(event, Notice)}


def test_only_a_skipped_document_is_a_warning(tmp_path):
    (tmp_path / "notes.txt").write_text("Voles eat reeds.")
    (tmp_path / "program").write_bytes(b"\x7fELF\0\0\0\1" * 99)
    (tmp_path / "a link that leads out.pdf").write_bytes(b"%PDF-1.4\nnothing\n%%EOF")
    notices = notices_of_check(opener_with(docs=[tmp_path]))
    assert notices["warning"].startswith("Not searched: a link that leads out.pdf")
    assert notices["info"].startswith("Not searched: program")


def test_skipped_files_in_an_old_log_are_plain_lines():
    lines = ["a.pdf: it is damaged", "b: a link that leads out of the folder"]
    record = Observed(key=Span().key("skipped", None), kind="skipped", value=lines)
    notices = notices_of_check(opener_with(web=False), [record])
    assert notices == {"warning": f"Not searched: {lines[0]}", "info": f"Not searched: {lines[1]}"}


@pytest.mark.parametrize("at", [None, "2020"])
def test_only_the_deny_list_gives_a_denied_error(site, at):
    with pytest.raises(DeniedError):
        opener_with(deny="127.0.0.1").open(Span(), site.url, at)
    with pytest.raises(FetchError) as caught:
        opener_with(only="a.example").open(Span(), site.url, at)
    assert not isinstance(caught.value, DeniedError)


@pytest.mark.parametrize(
    "name",
    [
        "ArchiveBusyError",
        "UnknownArticleError",
        "_RedirectLoopError",
        "RefusedError",
        "RateLimitError",
        "TransientError",
    ],
)
def test_errors_in_old_logs_are_found_by_their_names(name):
    assert type(error_of(Failed(key="a", kind="open", error=name, message="why"))).__name__ == name
