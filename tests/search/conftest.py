import pytest

from open_deep_research.search import service
from open_deep_research.search.providers import pubmed


@pytest.fixture(autouse=True)
def unpaced(monkeypatch):
    for module in (service, pubmed):
        monkeypatch.setattr(module, "wait_turn", lambda name, interval: None)
