"""Which key reaches a group's own model server."""

import pytest

from open_deep_research.accounts.principal import ADMIN
from tests.support.dashboard import dashboard
from tests.support.job_queue import QUICK, Client, answer, documents
from tests.support.organisation import Organisation


@pytest.mark.parametrize(
    ("wire", "variable"),
    [("openai", "OPENAI_API_KEY"), ("anthropic", "ANTHROPIC_API_KEY"), ("ollama", "OLLAMA_API_KEY")],
)
def test_a_groups_own_model_server_gets_no_key_from_above(server, monkeypatch, wire, variable):
    for name in {variable, "OPENAI_API_KEY", "ANTHROPIC_AUTH_TOKEN"}:
        monkeypatch.setenv(name, "from-above-the-server")
    server.script(writer=answer)
    own = server.settings(wire)
    with Organisation() as organisation, dashboard(**QUICK) as url:
        parent = organisation.group("science")
        group = organisation.group("optics", parent, models=[own["model_id"]], api_base=own["api_base"])
        child = organisation.group("lasers", group, docs=documents())
        client = Client(url, organisation.user("ada", child).headers)
        for holder, key in ((None, ""), (parent, "from-above-the-parent"), (group, "key-of-optics")):
            if holder:
                organisation.accounts.policies.set_key(ADMIN, holder, variable, key)
            assert client.ended(client.start())["state"] == "answered"
    assert "key-of-optics" in str(server.prompts[-1].headers)
    assert "from-above" not in str([dict(request.headers) for request in server.requests])
