"""A quota is never passed. What counts is what the model's own server has billed."""

from concurrent.futures import ThreadPoolExecutor
from functools import partial

import pytest

from tests.support.dashboard import dashboard
from tests.support.job_queue import QUICK, Client, Turnstile, answer, documents, put_on_plan, served
from tests.support.organisation import Organisation
from tests.support.postgres import postgres
from tests.support.scenes import script_lookup

CAP, QUOTA, DOLLARS_A_TOKEN = 3000, 30_000, 1e-5


@pytest.fixture(scope="module")
def new_postgres_database():
    with postgres() as new_database:
        yield new_database


@pytest.fixture(params=["sqlite", "postgresql"])
def department(request, server, monkeypatch):
    """Two teams whose parent has money for ten runs. Each reply is as long as its run lets it be."""
    if request.param == "postgresql":
        monkeypatch.setenv("ODR_DATABASE_URL", request.getfixturevalue("new_postgres_database")())
    for name, value in {"EFFORT": "quick", "RERANK": "false", "PRICE": "10,10", "MAX_REPLY_TOKENS": "1500"}.items():
        monkeypatch.setenv(f"ODR_{name}", value)
    server.script(writer=partial(answer, padding=3000))
    with Organisation() as organisation:
        assert organisation.database.engine.name == request.param
        head = organisation.user("head", "science", "owner")
        teams = [organisation.group(name, parent="science", docs=documents()) for name in ("optics", "fluids")]
        put_on_plan(organisation, "science", monthly_dollars=QUOTA * DOLLARS_A_TOKEN, run_dollars=CAP * DOLLARS_A_TOKEN)
        people = [organisation.user(f"user{number}", teams[number % 2]) for number in range(4)]
        yield organisation.group("science"), head, people


def rush(urls, people, requests=50):
    """Send requests at once. Gives the runs that were accepted, each with its client."""
    clients = [Client(urls[number % len(urls)], people[number % len(people)].headers) for number in range(requests)]
    with ThreadPoolExecutor(requests) as pool:
        responses = list(pool.map(Client.ask, clients))
    assert {response.status_code for response in responses} <= {202, 429}
    assert all("monthly quota" in response.text for response in responses if not response.ok)
    return [(client, each.json()["run_id"]) for client, each in zip(clients, responses, strict=True) if each.ok]


def use_up(urls, people):
    while runs := rush(urls, people, 8):
        for client, run_id in runs:
            client.ended(run_id)


def billed(server):
    return server.input_tokens + server.output_tokens


def test_fifty_requests_at_once_on_two_servers_get_ten_runs(department, server):
    science, head, people = department
    server.before = turnstile = Turnstile()
    with dashboard(**server.settings()) as url, dashboard(output_dir="second", **server.settings()) as second:
        runs = rush([url, url, second], people)
        assert len(runs) == 10
        turnstile.open()
        assert {client.ended(run_id)["result"]["answer"] for client, run_id in runs} == {"41"}
        use_up([url], people)
        usage = Client(url, head.headers).get(f"groups/{science}/usage")
    assert QUOTA - CAP < billed(server) <= QUOTA
    assert usage["spent"] == {"tokens": billed(server), "dollars": pytest.approx(billed(server) * DOLLARS_A_TOKEN)}
    assert usage["reserved"] == {"tokens": 0, "dollars": 0}


def test_the_quota_holds_and_the_runs_go_on_after_kill_9(department, server):
    science, head, people = department
    server.before = turnstile = Turnstile()
    with served(*server.flags()) as (process, url):
        runs = rush([url], people)
        turnstile.wait_for(4)
        process.kill()
    assert len(runs) == 10
    # The provider finishes the four calls in flight, and bills them.
    turnstile.open()
    with dashboard(**server.settings()) as url:
        views = [Client(url, client.headers).ended(run_id) for client, run_id in runs]
        assert [view["error"] for view in views] == [None] * 10
        assert {view["result"]["answer"] for view in views} == {"41"}
        use_up([url], people)
        usage = Client(url, head.headers).get(f"groups/{science}/usage")
    assert sum(line["runs"] for line in usage["lines"] if line["model"] is None) == 4
    assert billed(server) <= usage["spent"]["tokens"] <= QUOTA
    assert usage["spent"]["tokens"] > QUOTA - CAP
    assert usage["reserved"]["dollars"] == 0


def test_a_plan_bounds_each_request_and_deleting_runs_gives_nothing_back(server):
    server.script(writer=answer)
    with Organisation() as organisation, dashboard(**server.settings(rerank=False)) as url:
        group = organisation.group("optics", docs=documents())
        owner, ada = organisation.user("olga", group, "owner"), organisation.user("ada", group)
        put_on_plan(organisation, group, efforts=["quick", "deep"], monthly_tokens=1_000_000)
        put_on_plan(organisation, group, ada, efforts=["quick", "standard"], monthly_tokens=3100, run_tokens=3000)
        client = Client(url, ada.headers)
        config = client.get("config")
        assert (config["models"][0]["efforts"], config["limits"]["max_tokens"]) == (["quick"], 3000)
        assert client.ask(effort="standard").status_code == 403
        assert "at most 3,000" in client.ask(max_tokens=3001).text

        run_id = client.start()
        assert client.ended(run_id)["limits"]["max_tokens"] == 3000
        assert client("DELETE", f"research/{run_id}").ok
        quota = client.get("quota")
        assert (quota["spent"]["tokens"], quota["left_tokens"]) == (billed(server), 3100 - billed(server))
        refusal = client.ask()
        assert refusal.status_code == 429
        assert f"renews on {quota['renews'][:10]}" in refusal.json()["detail"]
        assert int(refusal.headers["Retry-After"]) > 0
        assert client.ended(client.start(max_tokens=2000))["state"] == "answered"

        [line] = Client(url, owner.headers).get(f"groups/{group}/usage")["lines"]
        assert (line["member"], line["model"]) == ("ada", f"openai/{server.name}")
        assert (line["runs"], line["tokens"], line["unpriced_calls"]) == (2, billed(server), 2)


def test_a_quota_of_money_refuses_a_model_with_no_price(server):
    with Organisation() as organisation, dashboard(**server.settings(**QUICK)) as url:
        ada = organisation.user("ada", organisation.group("optics", docs=documents()))
        put_on_plan(organisation, "optics", monthly_dollars=10)
        client = Client(url, ada.headers)
        refusal = client.ask()
        assert refusal.status_code == 400
        assert "Your plan limits money" in refusal.text
        assert client.get("quota")["left_dollars"] == 10
        assert client.get("history")["runs"] == []


def test_a_cancelled_call_is_charged_and_a_resume_reserves_only_the_rest(server, site):
    script_lookup(server, site)
    turnstile = Turnstile()
    server.before = lambda prompt: prompt.role == "writer" and turnstile(prompt)
    with Organisation() as organisation, dashboard(**server.settings()) as url:
        client = Client(url, organisation.user("ada").headers)
        put_on_plan(organisation, "default", monthly_tokens=200_000, run_tokens=150_000)
        run_id = client.start(max_tokens=100_000)
        turnstile.wait_for()
        client("POST", f"research/{run_id}/cancel")
        assert client.ended(run_id)["state"] == "interrupted"
        logged, charged = billed(server), client.get("quota")["spent"]["tokens"]
        assert charged >= logged + server.prompts[-1].tokens + server.prompts[-1].body["max_tokens"]

        rival = client.start(max_tokens=70_000)
        assert client("POST", f"research/{run_id}/resume", {"max_tokens": 150_000}).status_code == 429
        assert client("POST", f"research/{run_id}/resume", {"max_tokens": 110_000}).status_code == 202
        assert client.get("quota")["reserved"]["tokens"] == 70_000 + 110_000 - logged
        turnstile.open()
        usages = [client.ended(each)["result"]["usage"] for each in (run_id, rival)]
        whole = sum(usage["input_tokens"] + usage["output_tokens"] for usage in usages)
        assert client.get("quota")["spent"]["tokens"] == whole + charged - logged
