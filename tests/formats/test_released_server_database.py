"""The server's database at its first version, which later releases must migrate. Never edit the sample."""

import sqlite3
from contextlib import closing
from pathlib import Path

from open_deep_research.accounts.identities import Identity
from tests.support.organisation import Organisation

SAMPLE = Path(__file__).parent / "1-server" / "server.sql"


def test_groups_people_tokens_and_keys_are_all_there(monkeypatch):
    with closing(sqlite3.connect("server.sqlite")) as connection:
        connection.executescript(SAMPLE.read_text())
    monkeypatch.setenv("ODR_DATABASE_URL", "sqlite:///server.sqlite")
    monkeypatch.setenv("ODR_SECRET_KEY", "the key of this sample, which guards nothing")
    with Organisation() as organisation:
        accounts, workspace = organisation.accounts, organisation.workspace("optics")
        ada = accounts.authenticate("odr_sample", "physics/optics")
        assert (ada.name, ada.role) == ("ada", "owner")
        session, _ = accounts.identities.sign_in(Identity("https://login.example.org", "42", "Bea", groups=["staff"]))
        assert accounts.authenticate(session, "optics").role == "researcher"
        assert accounts.authenticate(session, "physics").role == "requester"
        assert accounts.audit.entries(ada, ada.group_id)[-1].action == "group.add"
    assert (workspace.models, workspace.efforts) == (("openai/a", "openai/b"), ("quick",))
    assert workspace.settings.docs == [Path("/papers")]
    assert workspace.settings.api_base == "http://localhost:1/v1"
    assert workspace.keys == {"OPENAI_API_KEY": "sample-key-0123456789abcdef"}
