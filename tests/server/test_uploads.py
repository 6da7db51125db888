from pathlib import Path

import requests

from tests.support.dashboard import dashboard
from tests.support.disk import Disk


def test_an_upload_that_does_not_fit_is_removed(monkeypatch):
    Disk(monkeypatch).refuses = lambda path, size: size > 1000
    with dashboard() as url:
        reply = requests.post(f"{url}/api/uploads", files={"file": ("big.txt", b"x" * 5000)})
        assert reply.status_code == 503
        assert "No space left" in reply.json()["detail"]
        assert list(Path("output/uploads").iterdir()) == []
        assert requests.post(f"{url}/api/uploads", files={"file": ("small.txt", b"x")}).status_code == 201
