"""Every test runs with no key, in its own folders, and fails if it reaches past loopback."""

import os
import re
import signal
from dataclasses import replace
from pathlib import Path

import pytest

from tests.support import offline
from tests.support.model_server import ModelServer
from tests.support.search_fakes import FakeSearxng
from tests.support.site import Site

_SERVICE_SETTING = re.compile(
    r"ODR_.*|.*_(API_KEY|TOKEN|API_BASE|BASE_URL|PROXY)|SEARXNG_URL|(ANTHROPIC|OPENAI|AZURE|AWS|OTEL)_.*", re.IGNORECASE
)

for name in [name for name in os.environ if _SERVICE_SETTING.fullmatch(name)]:
    del os.environ[name]
# `scripts/test` downloads the models beforehand.
os.environ["HF_HUB_OFFLINE"] = "1"
# Tests run side by side, and torch crawls when its threads wait for each other.
os.environ["OMP_NUM_THREADS"] = "1"
# smolagents would load the checkout's own .env when it is imported.
os.environ["PYTHON_DOTENV_DISABLED"] = "1"
# Python children load the same guard from this folder's sitecustomize.
os.environ["PYTHONPATH"] = str(Path(__file__).parent / "support" / "child")
offline.install()
# A suite that a shell starts in the background ignores Ctrl-C, and so would the processes that its tests interrupt.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(autouse=True)
def isolated(tmp_path_factory, monkeypatch):
    folder = tmp_path_factory.mktemp("user")
    monkeypatch.chdir(folder)
    monkeypatch.setenv("ODR_HOME", str(folder / "home"))
    # Tests count a site's requests and change its pages. Those of the cache, robots.txt and Chromium turn them on.
    monkeypatch.setenv("ODR_CACHE_HOURS", "0")
    monkeypatch.setenv("ODR_ROBOTS", "false")
    monkeypatch.setenv("ODR_BROWSER", "none")
    attempts = folder / "outside-connections"
    monkeypatch.setenv(offline.REPORT_VARIABLE, str(attempts))
    yield
    assert not attempts.exists(), f"tried to reach {attempts.read_text()}"


@pytest.fixture
def site():
    with Site() as running:
        yield running


@pytest.fixture
def server(monkeypatch):
    """A scripted model. The run searches for one that consults nothing, so it comes with a web that has no hits."""
    with ModelServer() as running, Site() as web:
        FakeSearxng(web, hits=[]).install(monkeypatch)
        monkeypatch.setenv("ODR_SEARCH", "searxng")
        yield running


@pytest.fixture
def quick_retries(monkeypatch):
    from open_deep_research.models import metered

    monkeypatch.setattr(metered, "_RETRIES", replace(metered._RETRIES, first_wait=0.005))


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    """CI installs all that the tests need, so a skip there would hide something."""
    report = yield
    if report.skipped and os.environ.get("CI"):
        report.outcome, report.longrepr = "failed", f"No test may be skipped in CI: {report.longrepr}"
    return report
