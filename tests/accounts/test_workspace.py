"""What a group gets from the server, from its ancestors and from its owners."""

import os
from pathlib import Path

import pytest

from open_deep_research.accounts.errors import ForbiddenError, NotFoundError
from open_deep_research.accounts.principal import ADMIN
from open_deep_research.core.errors import SetupError
from open_deep_research.core.secrets import MASK, redact
from tests.support.organisation import Organisation

KEY, OTHER_KEY = "sk-given-0123456789abcdef", "sk-owners-0123456789abcdef"


def test_the_default_group_has_the_servers_own_settings(organisation):
    assert organisation.workspace("default").settings is organisation.settings


def test_a_group_has_folders_of_its_own_that_a_name_does_not_steer(organisation, accounts):
    group, server = organisation.group(".."), organisation.settings.storage
    storage = organisation.workspace(group).settings.storage
    assert storage.runs == server.runs.parent / "groups" / group / "runs"
    assert storage.library == server.data / "groups" / group / "library"
    assert storage.cache == server.data / "groups" / group / "cache"
    storage.batch_file("test", "theirs").parent.mkdir(parents=True)
    storage.batch_file("test", "theirs").touch()
    assert server.batch_files() == []
    accounts.groups.rename(ADMIN, group, "physics")
    assert organisation.workspace(group).settings.storage == storage
    accounts.groups.remove(ADMIN, group)
    with pytest.raises(NotFoundError):
        accounts.workspace_for(group, organisation.settings)
    assert organisation.group("physics") != group


def test_nothing_that_leads_to_private_data_is_inherited():
    private = {"docs": ["/server"], "files": ["/a.txt"], "allow_host": ["intranet"], "mcp_servers": ["tool"]}
    with Organisation(**private, deny=["example.org"]) as organisation:
        organisation.group("physics", docs=["/papers"], allow_host=["lab"], mcp_servers=["ours"], only=["arxiv.org"])
        organisation.group("optics", "physics")
        parent, child = (organisation.workspace(name).settings for name in ("physics", "optics"))
    assert (parent.docs, parent.allow_host, parent.mcp_servers) == ([Path("/papers")], ["lab"], ["ours"])
    assert {name: getattr(child, name) for name in private} == {name: [] for name in private}
    assert (child.deny, child.only) == (["example.org"], ["arxiv.org"])
    assert not child.uses_web


def test_a_group_with_its_own_models_uses_none_of_the_servers():
    with Organisation(model_id="big", writer_model="big", fallback_model="spare") as organisation:
        organisation.group("optics", organisation.group("physics", models=["small"], efforts=["deep", "quick"]))
        workspace = organisation.workspace("optics", ["offered"])
    assert workspace.models == ("small",)
    assert workspace.settings.model_for("writer") == "small"
    assert workspace.settings.fallback_model is None
    assert workspace.efforts == ("quick", "deep")
    assert workspace.settings.effort == "quick"


def test_a_model_that_an_owner_rules_out_serves_no_role():
    with Organisation(manager_model="big", writer_model="small") as organisation:
        organisation.accounts.policies.narrow(ADMIN, "default", organisation.settings, ["small"], models=["small"])
        settings = organisation.workspace("default", ["small"]).settings
    assert {settings.model_for(role) for role in ("manager", "researcher", "writer")} == {"small"}


def test_owners_narrow_and_cannot_undo_what_was_narrowed_from_above(organisation, accounts):
    optics = organisation.group("optics", organisation.group("physics", models=["a", "b", "c"]))
    head, lead = (organisation.principal(organisation.user(name, name, "owner")) for name in ("physics", "optics"))

    def narrow(by, models):
        return accounts.policies.narrow(by, optics, organisation.settings, models=models).allowed.models

    assert narrow(head, ["c", "b"]) == ("b", "c")
    assert narrow(lead, ["c"]) == ("c",)
    assert organisation.workspace("optics").settings.model_id == "c"
    assert narrow(lead, None) == ("b", "c")
    for by, models in ((lead, ["a"]), (head, ["transformers//etc"])):
        with pytest.raises(ForbiddenError):
            narrow(by, models)
    assert organisation.workspace(accounts.groups.add(lead, "a way out", optics).id).models == ("b", "c")
    organisation.group("physics", models=["x", "y"])
    assert organisation.workspace("optics").models == ("x",)


def test_an_owners_key_comes_first_and_does_not_remove_the_given_one(organisation, accounts):
    physics = organisation.group("physics")
    owner = organisation.principal(organisation.user("ada", "physics", "owner"))
    organisation.group("optics", "physics")
    accounts.policies.set_key(ADMIN, physics, "OPENAI_API_KEY", KEY)
    given = organisation.workspace("optics")
    accounts.policies.set_key(owner, physics, "OPENAI_API_KEY", OTHER_KEY)
    own = organisation.workspace("optics")
    assert own != given
    assert own.settings.credentials.get("OPENAI_API_KEY") == OTHER_KEY
    assert redact(OTHER_KEY) == MASK
    assert OTHER_KEY not in repr(own)
    assert "OPENAI_API_KEY" not in os.environ
    assert organisation.workspace("botany").settings.credentials is organisation.settings.credentials
    accounts.policies.remove_key(owner, physics, "OPENAI_API_KEY")
    with pytest.raises(NotFoundError):
        accounts.policies.remove_key(owner, physics, "OPENAI_API_KEY")
    assert organisation.workspace("optics") == given


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("OLLAMA_API_BASE", KEY),
        ("SEARXNG_URL", KEY),
        ("ODR_API_KEY", KEY),
        ("OPENAI_API_KEY\n", KEY),
        ("OPENAI_API_KEY", "question"),
        ("OPENAI_API_KEY", "completion_tokens_details"),
        ("OPENAI_API_KEY", "https://example.org/2026/report"),
        ("OPENAI_API_KEY", f"{KEY}\r\nHost: x"),
    ],
)
def test_an_owner_cannot_set_an_address_or_have_a_word_masked(organisation, accounts, name, value):
    owner = organisation.principal(organisation.user("ada", "physics", "owner"))
    with pytest.raises(SetupError):
        accounts.policies.set_key(owner, owner.group_id, name, value)
    assert organisation.workspace("physics").keys == {}


def test_a_lost_key_file_is_named_and_the_servers_key_is_not_used_instead(organisation, accounts):
    accounts.policies.set_key(ADMIN, organisation.group("physics"), "OPENAI_API_KEY", KEY)
    key_file = organisation.settings.storage.data / "server" / "secret.key"
    assert key_file.stat().st_mode & 0o077 == 0
    key_file.unlink()
    with Organisation() as restored:
        with pytest.raises(SetupError, match=r"secret\.key"):
            restored.workspace("physics")
        restored.accounts.policies.set_key(ADMIN, restored.group("physics"), "OPENAI_API_KEY", KEY)
        assert restored.workspace("physics").keys == {"OPENAI_API_KEY": KEY}
