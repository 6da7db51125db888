"""Every route in /openapi.json, tried by every kind of caller. A new route fails here until it has a row in CASES."""

import itertools
import json
import re
import secrets
from dataclasses import dataclass

import pytest

from open_deep_research.accounts.plans import PlanLimits
from open_deep_research.accounts.principal import ADMIN
from open_deep_research.core.events import PlanProposed
from open_deep_research.core.settings import Settings
from open_deep_research.library.store import NoteStore
from open_deep_research.runs.folder import RunFolder
from open_deep_research.server.app import create_app
from tests.server.test_steering import Hold
from tests.support.dashboard import dashboard
from tests.support.members import Member, store_report
from tests.support.organisation import Organisation
from tests.support.scenes import script_code

# The tree is default > faculty > lab > bench, and default > shop. Everything that is asked for belongs to lab.
CALLERS = {
    "stranger": ("shop", "owner"),
    "requester": ("lab", "requester"),
    "author": ("lab", "requester"),
    "researcher": ("lab", "researcher"),
    "owner": ("lab", "owner"),
    "parent's owner": ("faculty", "owner"),
}
"""The stranger acts in shop, and the others in lab. The author has started the runs and sent the uploads."""
OUTSIDERS = {
    "sibling's owner": ("shop", "owner"),
    "parent's researcher": ("faculty", "researcher"),
    "child's owner": ("bench", "owner"),
}
"""They ask to act in lab, and must always get a 404."""

# The status for each of CALLERS, in that order. OK is the route's own status of success.
OK = None
MEMBERS = (OK, OK, OK, OK, OK, OK)
RESEARCHERS = (OK, 403, 403, OK, OK, OK)
OWNERS = (OK, 403, 403, 403, OK, OK)
LAB_MEMBERS = (404, OK, OK, OK, OK, OK)
LAB_RESEARCHERS = (404, 403, 403, OK, OK, OK)
LAB_OWNERS = (404, 403, 403, 403, OK, OK)
WHO_SEES_IT = (404, 404, OK, OK, OK, OK)
WHO_CHANGES_IT = (404, 404, OK, 403, OK, OK)
WHO_SEES_LINKS = (404, 404, 404, OK, OK, OK)
ONLY_ITS_MAKER = (404, 404, OK, 404, 404, 404)
OWNERS_ABOVE_BENCH = (404, 404, 404, 404, OK, OK)
OWNERS_ABOVE_LAB = (404, 403, 403, 403, 403, OK)
ANYONE = "anyone"

RUN, NOTE = "/api/research/{run_id}", "/api/library/notes/{note_id}"
GROUP, PUBLICATION = "/api/groups/{group_id}", "/api/publications/{publication_id}"
QUESTION, TABLE = {"question": "Why?"}, {"topic": "Towers", "columns": ["Height"], "rows": ["North"]}
PLAN = {"name": "{name}", "limits": {}}
ID_NAME = re.compile(r".*_id|.*uploads?|follows|secret")


@dataclass
class Case:
    """A `{name}` anywhere stands for what `Things.name` gives. `using` puts another of them in the path."""

    route: str
    statuses: tuple | str
    body: dict | None = None
    query: str = ""
    using: dict | None = None
    success: int | None = None


def chat(*parts):
    content = [{"type": "text", "text": "Why?"}, *parts]
    return {"model": "odr-standard", "stream": True, "messages": [{"role": "user", "content": content}]}


def reads(statuses, *paths):
    return [Case(f"GET {path}", statuses) for path in paths]


CASES = [
    *reads(ANYONE, "/api/health", "/auth/methods", "/p/{link}", "/p/{link}/export"),
    Case("POST /auth/invitation", ANYONE, {"secret": "{invitation}"}),
    # This server has no identity provider, and says so to anyone.
    Case("GET /auth/login", ANYONE, success=404),
    Case("GET /auth/callback", ANYONE, success=404),
    *reads(MEMBERS, "/api/config", "/api/history", "/api/session", "/api/tokens", "/api/groups", "/api/quota"),
    *reads(MEMBERS, "/v1/models", "/v1/models/{model}"),
    Case("POST /api/session", MEMBERS),
    Case("DELETE /api/session", MEMBERS),
    Case("POST /api/uploads", MEMBERS),
    Case("POST /mcp", MEMBERS, {"jsonrpc": "2.0", "id": 1, "method": "tools/list"}),
    # Runs
    *(
        Case(f"POST {path}", statuses, QUESTION | more)
        for path in ("/api/research", "/api/research/stream")
        for statuses, more in [
            (MEMBERS, {}),
            (WHO_SEES_IT, {"follows": "{run_id}"}),
            (WHO_SEES_IT, {"uploads": ["{upload}"]}),
        ]
    ),
    Case("POST /api/tables", MEMBERS, TABLE),
    Case("POST /api/tables", WHO_SEES_IT, TABLE | {"uploads": ["{upload}"]}),
    Case("POST /api/tables", WHO_SEES_IT, TABLE | {"rows_upload": "{upload}"}),
    Case("POST /v1/chat/completions", MEMBERS, chat()),
    Case("POST /v1/chat/completions", WHO_SEES_IT, chat({"type": "file", "file": {"file_id": "{upload}"}})),
    *reads(WHO_SEES_IT, RUN, *(f"{RUN}/{part}" for part in ("stream", "export", "thread", "versions"))),
    *reads(WHO_SEES_IT, RUN + "/citations/{number}", RUN + "/sources/{source_id}"),
    Case("GET " + RUN + "/files/{name}", WHO_SEES_IT, using={"name": "made_file"}),
    Case(f"POST {RUN}/again", WHO_SEES_IT),
    Case(f"POST {RUN}/revise", WHO_SEES_IT, {"instruction": "Shorten it."}),
    Case(f"POST {RUN}/cancel", WHO_CHANGES_IT, using={"run_id": "queued_run"}),
    Case(f"POST {RUN}/remarks", WHO_CHANGES_IT, {"text": "Be brief."}, using={"run_id": "queued_run"}),
    Case(f"POST {RUN}/resume", WHO_CHANGES_IT, using={"run_id": "interrupted_run"}),
    Case(f"POST {RUN}/plan", WHO_CHANGES_IT, using={"run_id": "waiting_run"}),
    Case(f"DELETE {RUN}", WHO_CHANGES_IT, using={"run_id": "spare_run"}),
    Case("DELETE /api/history", OWNERS, query="older_than_days=30"),
    *reads(OWNERS, "/metrics", "/api/training-rows"),
    Case("GET /api/training-rows", LAB_OWNERS, query="run_id={run_id}"),
    # The library and batches
    *reads(RESEARCHERS, "/api/library", "/api/library/search", "/api/library/topics", "/api/library/graph"),
    *reads(RESEARCHERS, "/api/suggestions", "/api/batches"),
    *reads(LAB_RESEARCHERS, NOTE, f"{NOTE}/page", NOTE + "/sources/{number}"),
    *reads(LAB_RESEARCHERS, "/api/batches/{batch_id}", "/api/batches/{batch_id}/compare/{other_id}"),
    Case(f"PATCH {NOTE}", LAB_RESEARCHERS, {"title": "Another"}),
    Case(f"DELETE {NOTE}", LAB_RESEARCHERS),
    Case(f"POST {NOTE}/dispute", LAB_RESEARCHERS, {}),
    Case(f"DELETE {NOTE}/dispute", LAB_RESEARCHERS),
    Case(f"POST {NOTE}/restore", LAB_RESEARCHERS, using={"note_id": "removed_note"}),
    # Publications
    Case("GET /api/publications", MEMBERS, query="run_id={run_id}"),
    Case("POST /api/publications", LAB_RESEARCHERS, {"run_id": "{spare_run}"}),
    *(
        Case(f"GET {PUBLICATION}{part}", statuses, using=using)
        for part in ("", "/page", "/export")
        for statuses, using in [(LAB_MEMBERS, None), (WHO_SEES_LINKS, {"publication_id": "linked_publication"})]
    ),
    Case(f"DELETE {PUBLICATION}", LAB_RESEARCHERS),
    # Accounts
    Case("POST /api/tokens", MEMBERS, {}),
    Case("POST /api/tokens", LAB_MEMBERS, {"group_id": "{group_id}"}),
    Case("POST /api/tokens", LAB_OWNERS, {"group_id": "{group_id}", "role": "owner"}),
    Case("DELETE /api/tokens/{token_id}", ONLY_ITS_MAKER),
    Case("POST /api/invitations/accept", MEMBERS, {"secret": "{invitation}"}),
    Case("POST /api/groups", OWNERS, {"name": "{name}"}),
    Case("POST /api/groups", LAB_OWNERS, {"name": "{name}", "parent_id": "{group_id}"}),
    Case(f"PATCH {GROUP}", OWNERS_ABOVE_BENCH, {"name": "{name}"}, using={"group_id": "new_bench"}),
    Case(f"DELETE {GROUP}", OWNERS_ABOVE_BENCH, using={"group_id": "new_bench"}),
    *reads(
        LAB_OWNERS, *(f"{GROUP}/{part}" for part in ("policy", "audit", "members", "invitations", "usage", "plans"))
    ),
    Case(f"PUT {GROUP}/policy", LAB_OWNERS, {}),
    Case("PUT " + GROUP + "/keys/{name}", LAB_OWNERS, {"value": "sk-0123456789abcdefghij"}, using={"name": "key"}),
    Case("DELETE " + GROUP + "/keys/{name}", LAB_OWNERS, using={"name": "key"}),
    Case("PUT " + GROUP + "/members/{user_id}", LAB_OWNERS, {"role": "owner"}),
    Case("DELETE " + GROUP + "/members/{user_id}", LAB_OWNERS),
    Case(f"POST {GROUP}/invitations", LAB_OWNERS, {"role": "requester"}),
    Case("DELETE " + GROUP + "/invitations/{invitation_id}", LAB_OWNERS),
    Case(f"POST {GROUP}/plans", LAB_OWNERS, PLAN),
    Case("PUT " + GROUP + "/plans/{plan_id}", LAB_OWNERS, PLAN),
    Case("DELETE " + GROUP + "/plans/{plan_id}", LAB_OWNERS),
    Case(f"PUT {GROUP}/plan", OWNERS_ABOVE_LAB, {"plan_id": "{faculty_plan}"}),
    Case("PUT " + GROUP + "/members/{user_id}/plan", LAB_OWNERS, {"plan_id": "{plan_id}"}),
    # Another group's plan, person or invitation, by way of a group that the caller does own.
    *(
        Case(route, LAB_OWNERS, body, using=using, success=404)
        for route, body, using in [
            ("PUT " + GROUP + "/members/{user_id}/plan", {"plan_id": "{foreign_plan}"}, None),
            ("PUT " + GROUP + "/plans/{plan_id}", PLAN, {"plan_id": "foreign_plan"}),
            ("DELETE " + GROUP + "/plans/{plan_id}", None, {"plan_id": "foreign_plan"}),
            ("PUT " + GROUP + "/members/{user_id}", {"role": "requester"}, {"user_id": "foreign_user"}),
            ("DELETE " + GROUP + "/members/{user_id}", None, {"user_id": "foreign_user"}),
            ("DELETE " + GROUP + "/invitations/{invitation_id}", None, {"invitation_id": "foreign_invitation"}),
        ]
    ),
]


class Things:
    """Each method gives an id. What a request may use up is made anew each time."""

    def __init__(self, organisation, members):
        self.organisation, self.accounts = organisation, organisation.accounts
        self.author, self.researcher = members["author"], members["researcher"]
        settings, self.lab = organisation.workspace("lab").settings, organisation.group("lab")
        self.library, self.run, self.numbers = NoteStore(settings=settings), self._stored(), itertools.count()
        batch = settings.storage.batch_file("batch", "towers")
        batch.parent.mkdir()
        batch.write_text('{"task_id": 1, "prediction": "41", "true_answer": "41"}\n')
        [batch] = self.researcher.json("/api/batches")
        self.fixed = {"model": "odr-quick", "number": "1", "made_file": "copy.txt", "group_id": self.lab}
        self.fixed |= {"run_id": self.run.id, "source_id": self.run.load_result().citations[0].source_id}
        self.fixed |= dict.fromkeys(("batch_id", "other_id"), batch["batch_id"])
        published = self.researcher.publish(self.run.id, "link")
        self.fixed |= {"link": published["link"].removeprefix("/p/"), "linked_publication": published["publication_id"]}
        self.fixed["upload"] = self.author.upload("rows.txt", "South")

    def fill(self, text, using=None):
        names = (using or {}).get
        return re.sub(r"{(\w+)}", lambda found: self._one(names(found[1], found[1])), text)

    def _one(self, name):
        return self.fixed.get(name) or getattr(self, name)()

    def _stored(self):
        return store_report(self.organisation, "lab", self.author.person)

    def name(self):
        return f"name {next(self.numbers)}"

    def spare_run(self):
        return self._stored().id

    def queued_run(self):
        return self.author.start("Why?")

    def interrupted_run(self):
        folder = self._stored()
        (folder.path / "result.json").unlink()
        return folder.id

    def waiting_run(self):
        run_id = self.interrupted_run()
        plan = {"title": "Towers", "assumptions": [], "subtopics": [{"title": "North", "question": "How tall?"}]}
        folder = RunFolder(self.run.path.with_name(run_id))
        events = [folder.started().model_copy(update={"pauses_at_plan": True}), PlanProposed(seq=2, time=1, plan=plan)]
        folder.events.write_text("".join(f"{event.model_dump_json()}\n" for event in events))
        return run_id

    def note_id(self):
        return self.library.add(secrets.token_hex(), sources=self.run.load_result().citations, confidence="disputed").id

    def removed_note(self):
        self.library.forget(note_id := self.note_id())
        return note_id

    def publication_id(self):
        return self.researcher.publish(self.spare_run())["publication_id"]

    def token_id(self):
        return self.accounts.tokens.make_for(self.author.person.id)[1].token_id

    def new_bench(self):
        return self.organisation.group(self.name(), "lab")

    def user_id(self, group="lab"):
        return self.accounts.users.add(self.name(), self.organisation.group(group), "requester").id

    def key(self):
        owner = self.accounts.operator()
        self.accounts.policies.set_key(owner, self.lab, "EXA_API_KEY", "sk-0123456789abcdefghij")
        return "EXA_API_KEY"

    def invitation(self):
        return self.accounts.invitations.make(ADMIN, self.organisation.group("club"), "requester")[0]

    def invitation_id(self, group="lab"):
        return self.accounts.invitations.make(ADMIN, self.organisation.group(group), "requester")[1].invitation_id

    def plan_id(self, group="lab"):
        return self.accounts.plans.add(ADMIN, self.organisation.group(group), self.name(), PlanLimits()).plan_id

    def faculty_plan(self):
        return self.plan_id("faculty")

    def foreign_plan(self):
        return self.plan_id("shop")

    def foreign_user(self):
        return self.user_id("shop")

    def foreign_invitation(self):
        return self.invitation_id("shop")


def operations_in(document):
    paths = document["paths"].items()
    return {f"{method.upper()} {path}": operation for path, methods in paths for method, operation in methods.items()}


def fields_in(schema, document):
    """Yield the name of every field of a request, however deep."""
    if isinstance(schema, list):
        for each in schema:
            yield from fields_in(each, document)
    elif isinstance(schema, dict):
        if "$ref" in schema:
            schema = document["components"]["schemas"][schema["$ref"].rpartition("/")[2]]
        yield from schema.get("properties", ())
        yield from fields_in(list(schema.values()), document)


def untried_in(document):
    """List the routes that have no case, and the ids in a body or a query that no case sends."""
    untried = []
    for route, operation in operations_in(document).items():
        cases = [case for case in CASES if case.route == route]
        sent = " ".join(f"{json.dumps(case.body)} {case.query}" for case in cases)
        names = [each["name"] for each in operation.get("parameters", ()) if each["in"] == "query"]
        names += fields_in(operation.get("requestBody"), document)
        ids = sorted({name for name in names if ID_NAME.fullmatch(name) and not re.search(rf'\b{name}["=]', sent)})
        untried += [f"{route}: {name}" for name in ids] if cases else [route]
    return untried


def test_every_route_and_every_id_in_a_request_has_a_case():
    document = create_app(Settings()).openapi()
    assert untried_in(document) == []
    assert {case.route for case in CASES} == set(operations_in(document))
    document["paths"]["/api/new"] = {"get": {}}
    document["components"]["schemas"]["ResearchRequest"]["properties"]["note_id"] = {}
    assert {"GET /api/new", "POST /api/research: note_id"} <= set(untried_in(document))


def request_for(case, things):
    method, path = case.route.split()
    request = {"method": method, "path": things.fill(f"{path}?{case.query}", case.using), "stream": True}
    if case.body is not None:
        request["json"] = json.loads(things.fill(json.dumps(case.body)))
    if path == "/api/uploads":
        request["files"] = {"file": ("a.txt", "Text")}
    return request | {"headers": {"Accept": "application/json, text/event-stream"}}


def mistakes_in(case, success, members, things):
    if case.statuses == ANYONE:
        expected = dict.fromkeys(members, success)
    else:
        expected = {name: status or success for name, status in zip(CALLERS, case.statuses, strict=True)}
        expected |= dict.fromkeys(OUTSIDERS, 404) | {"nobody": 401}
    request = None
    # The refused go first, and the first success is with their very request. So its ids were real, and are still there.
    for name, wanted in sorted(expected.items(), key=lambda pair: pair[1] == success):
        request = request or request_for(case, things)
        with members[name].request(**request) as response:
            if response.status_code != wanted:
                yield f"{case.route} {case.body or case.using or ''}: {response.status_code} for {name}, not {wanted}"
        members[name].cookies.clear()
        if response.ok:
            request = None


@pytest.fixture
def busy_model(server, monkeypatch):
    """A model that never answers, so that one run works and all the others only wait."""
    monkeypatch.setenv("ODR_EMBEDDING_MODEL", "none")
    script_code(server)
    server.before = hold = Hold(lambda prompt: True)
    yield server
    hold.released.set()


def test_each_caller_gets_what_their_role_allows_from_every_route(busy_model):
    with (
        Organisation(**busy_model.settings()) as organisation,
        dashboard(concurrency=1, **busy_model.settings()) as url,
    ):
        for group, parent in (("faculty", "default"), ("lab", "faculty"), ("bench", "lab")):
            organisation.group(group, parent)
        members = {
            name: Member(url, organisation.user(name, *place), "shop" if name == "stranger" else "lab")
            for name, place in (CALLERS | OUTSIDERS).items()
        }
        members["nobody"] = Member(url)
        things, operations = Things(organisation, members), operations_in(members["nobody"].json("/openapi.json"))
        mistakes = []
        for case in CASES:
            success = case.success or int(min(operations[case.route]["responses"]))
            mistakes += mistakes_in(case, success, members, things)
    assert not mistakes, "\n".join(mistakes)
