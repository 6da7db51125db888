"""The arguments that Hugging Face's open_deep_research example gives its browser."""

import os
import time

import pytest

from open_deep_research import SimpleTextBrowser
from open_deep_research.agents.tools import DownloadTool
from open_deep_research.core.errors import SetupError
from tests.support.site import Response

PAGE = f"<html><p>{'Water voles dig their burrows in the banks of slow rivers. ' * 6}</p>"


def browser(**config):
    return SimpleTextBrowser(allow_host="127.0.0.1", **config)


def test_the_examples_configuration_works(site, tmp_path):
    reader = browser(
        start_page=site.add("/", PAGE),
        viewport_size=1024 * 5,
        downloads_folder=str(tmp_path / "downloads"),
        request_kwargs={"headers": {"User-Agent": "Mine/1.0", "X-Team": "voles"}, "timeout": 300},
        serpapi_key=None,
    )
    assert "Water voles" in reader.viewport
    assert [(each.headers["user-agent"], each.headers["x-team"]) for each in site.requests] == [("Mine/1.0", "voles")]
    assert list((tmp_path / "downloads").iterdir()) == []


def test_a_page_that_was_fetched_with_a_cookie_is_not_shared(site):
    url = site.add("/", lambda request: f"{PAGE}<p>For {request.headers.get('cookie', 'anyone')}")
    assert "For user=ann" in browser(cache_hours=1, request_kwargs={"headers": {"Cookie": "user=ann"}}).visit_page(url)
    assert "For anyone" in browser(cache_hours=1).visit_page(url)


def test_the_timeout_applies(site):
    url = site.add("/", lambda request: time.sleep(1.5) or PAGE)
    assert "timed out" in browser(request_kwargs={"timeout": 0.2}).visit_page(url)


def test_files_are_saved_beside_those_that_are_there(site, tmp_path):
    (tmp_path / "a.csv").write_text("mine")
    reader = browser(downloads_folder=tmp_path)
    url = site.add("/a.csv", Response("river,voles\nEbro,12\n", content_type="text/csv"))
    assert DownloadTool(reader)(url) == f"Saved as {tmp_path / 'a-2.csv'}"
    assert (tmp_path / "a.csv").read_text() == "mine"
    assert "Ebro" in reader.visit_page(str(tmp_path / "a-2.csv"))
    reader.visit_page(site.add("/b.bin", Response(bytes(range(256)), content_type="application/octet-stream")))
    assert (tmp_path / "b.bin").read_bytes() == bytes(range(256))


def test_the_key_chooses_serpapi_and_stays_out_of_the_environment():
    reader = browser(serpapi_key="a-made-up-key")
    assert reader.searcher.web.providers[0].name == "serpapi"
    assert "a-made-up-key" not in os.environ.values()


@pytest.mark.parametrize("given", [{"verify": False}, {"timeout": "soon"}, {"headers": ["a"]}])
def test_request_kwargs_that_cannot_be_used_are_named(given):
    with pytest.raises(SetupError, match=next(iter(given))):
        browser(request_kwargs=given)
