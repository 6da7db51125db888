"""The database, on SQLite and on a real PostgreSQL."""

import pkgutil
import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from importlib import import_module
from pathlib import Path

import pytest
from alembic.autogenerate import produce_migrations, render_python_code
from alembic.migration import MigrationContext
from sqlalchemy import text

from open_deep_research import accounts as package
from open_deep_research.accounts.database import Database
from open_deep_research.accounts.errors import ConflictError, NotFoundError
from open_deep_research.accounts.identities import Identity
from open_deep_research.accounts.principal import ADMIN
from open_deep_research.accounts.tables import Base
from open_deep_research.core.errors import SetupError
from open_deep_research.core.settings import load_settings
from tests.support.dashboard import dashboard
from tests.support.members import Member, store_report
from tests.support.organisation import Organisation
from tests.support.postgres import postgres


@pytest.fixture(scope="module")
def new_database():
    with postgres() as make:
        yield make


@pytest.fixture(params=["sqlite", "postgresql"])
def either(request, monkeypatch):
    if request.param == "postgresql":
        monkeypatch.setenv("ODR_DATABASE_URL", request.getfixturevalue("new_database")())


def test_the_migrations_make_the_tables_that_the_code_expects(either):
    for module in pkgutil.iter_modules(package.__path__):
        if module.name.endswith("tables"):
            import_module(f"{package.__name__}.{module.name}")
    with closing(Database.open(load_settings())) as database, database.read() as session:
        missing = produce_migrations(MigrationContext.configure(session.connection()), Base.metadata).upgrade_ops
    assert missing.is_empty(), f"Add a migration with these steps:\n{render_python_code(missing)}"


def test_a_newer_database_is_refused_and_left_alone(either):
    with Organisation() as first:
        ada = first.user("ada")
        with first.database.transaction() as session:
            session.execute(text("UPDATE alembic_version SET version_num = '9999'"))
        with pytest.raises(SetupError, match="at version 9999"):
            Organisation()
        assert first.principal(ada).name == "ada"


def test_several_open_a_new_database_at_once_and_one_gets_a_name(either):
    def add(_):
        with Organisation() as organisation:
            organisation.accounts.groups.add(ADMIN, "physics")

    with ThreadPoolExecutor(6) as pool:
        failures = [each.exception() for each in [pool.submit(add, number) for number in range(6)]]
    assert failures.count(None) == 1
    assert {type(failure) for failure in failures if failure} == {ConflictError}


def test_an_accounts_whole_life(either):
    with Organisation() as organisation:
        accounts, group = organisation.accounts, organisation.group("光学")
        accounts.claim_rules.add("staff", group, "owner")
        session, _ = accounts.identities.sign_in(Identity("https://issuer", "1", "Zoë", groups=["staff", "\0"]))
        owner = accounts.authenticate(session, "光学")
        link, _ = accounts.invitations.make(owner, group, "requester")
        guest = accounts.authenticate(accounts.identities.sign_in(Identity("https://issuer", "2", "Zoë"), link)[0])
        secret, _ = accounts.tokens.make(guest)
        derived, _ = accounts.tokens.make(accounts.authenticate(secret))
        accounts.tokens.revoke(guest, accounts.authenticate(secret).credential_id)
        assert accounts.authenticate(derived) is None
        assert [member.role for member in accounts.members.of(owner, group)].count("requester") == 1
        with pytest.raises(NotFoundError):
            accounts.authenticate(session, "\0")
        accounts.users.remove(guest.user_id)
        accounts.groups.remove(ADMIN, group)
        assert accounts.authenticate(session) is None
        assert accounts.audit.entries(ADMIN, "default")[0].action == "group.remove"


def test_a_runs_author_and_publications(either):
    with Organisation() as organisation, dashboard(model_id="openai/x", web=False) as url:
        rita, ada = (Member(url, organisation.user(role, "lab", role)) for role in ("requester", "owner"))
        run, _ = (store_report(organisation, "lab", member.person).id for member in (rita, ada))
        assert [(row["run_id"], row["author"]) for row in rita.json("/api/history")["runs"]] == [(run, "requester")]
        shared, linked = ada.publish(run), ada.publish(run, "link")
        page = ada.json("/api/publications", limit=1)
        assert page["next"] == linked["publication_id"]
        for listed in (ada.json("/api/publications", before=page["next"]), rita.json("/api/publications")):
            assert [each["publication_id"] for each in listed["publications"]] == [shared["publication_id"]]
        assert Member(url).get(linked["link"]).status_code == 200
        group = organisation.group("lab")
        assert ada.get("/api/publications/%00").status_code == 404
        assert ada.put(f"/api/groups/{group}/members/%00/plan", json={"plan_id": None}).status_code == 404
        assert ada.delete(f"/api/publications/{linked['publication_id']}").status_code == 204
        assert Member(url).get(linked["link"]).status_code == 404
        assert rita.delete(f"/api/research/{run}").ok
        assert ada.json("/api/publications")["publications"] == []


def test_tls_that_is_asked_for_is_insisted_on(new_database, monkeypatch):
    url = new_database()
    monkeypatch.setenv("ODR_DATABASE_URL", f"{url}?sslmode=disable")
    Database.open(load_settings()).close()
    for mode in ("require", "verify-full"):
        monkeypatch.setenv("ODR_DATABASE_URL", f"{url}?sslmode={mode}")
        with pytest.raises(SetupError, match="refuses SSL"):
            Database.open(load_settings())


@pytest.mark.parametrize(
    ("url", "problem"),
    [
        ("postgresql://odr:hunter2@127.0.0.1:{port}/odr", "Cannot open the database"),
        ("postgresql://odr:hunter2@127.0.0.1:{port}/odr?colour=red", "option colour"),
        ("mysql://odr:hunter2@127.0.0.1:{port}/odr", "must be postgresql://"),
        ("hunter2", "must be postgresql://"),
        ("sqlite://", "must be postgresql://"),
        ("sqlite:///no/such/folder/odr.sqlite", "Cannot open the database"),
        ("sqlite:///notes.txt", "not a database"),
    ],
)
def test_a_wrong_address_is_named_without_its_password(monkeypatch, url, problem):
    Path("notes.txt").write_text("Notes. " * 100)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        monkeypatch.setenv("ODR_DATABASE_URL", url.format(port=closed.getsockname()[1]))
        with pytest.raises(SetupError, match=problem) as raised:
            Database.open(load_settings())
    assert "hunter2" not in str(raised.value)
