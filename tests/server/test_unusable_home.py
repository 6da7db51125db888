"""A server whose home cannot be written, or is not the one that has its accounts."""

from pathlib import Path

import pytest

from open_deep_research.accounts.database import sqlite_file
from open_deep_research.core.errors import SetupError
from tests.support.dashboard import dashboard
from tests.support.job_queue import QUICK, Client, answer, documents
from tests.support.organisation import Organisation


def test_a_single_user_needs_no_home_that_can_be_written(server, monkeypatch, caplog):
    # Permissions would not stop root.
    Path("file").touch()
    monkeypatch.setenv("ODR_HOME", "file/home")
    server.script(writer=answer)
    with dashboard(**server.settings(**QUICK, web=False)) as url:
        client = Client(url)
        upload = client("POST", "uploads", files={"file": (documents()[0] / "log.txt").read_bytes()}).json()
        assert client.ended(client.start(uploads=[upload["upload_id"]]))["state"] == "answered"
    assert "forgets its queue" in caplog.text


@pytest.mark.parametrize("has_user", [False, True])
def test_a_database_that_cannot_be_written_is_done_without_only_if_it_has_no_user(has_user):
    with Organisation() as organisation:
        organisation.group("optics")
        if has_user:
            organisation.user("ada")
    # As on a full disk, SQLite cannot make its index of the write-ahead log.
    Path(f"{sqlite_file(organisation.settings.storage)}-shm").symlink_to("missing/folder")
    if has_user:
        with pytest.raises(SetupError, match="Cannot open the database"), dashboard():
            pass
    else:
        with dashboard() as url:
            assert [group["name"] for group in Client(url).get("groups")] == ["default", "optics"]


def test_a_server_behind_a_proxy_does_not_start_without_its_accounts(monkeypatch):
    monkeypatch.setenv("ODR_PUBLIC_URL", "https://research.example.org")
    with pytest.raises(SetupError, match=r"Others could reach research\.example\.org"), dashboard():
        pass
