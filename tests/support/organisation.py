"""Makes groups, users and tokens in the database that a server with the same settings uses."""

from dataclasses import dataclass

from open_deep_research.accounts.accounts import Accounts
from open_deep_research.accounts.database import Database
from open_deep_research.accounts.principal import ADMIN
from open_deep_research.core.settings import load_settings


@dataclass(frozen=True)
class Person:
    id: str
    name: str
    token: str

    @property
    def headers(self):
        return {"Authorization": f"Bearer {self.token}"}

    def headers_in(self, group):
        return self.headers | {"X-Group": group}


class Organisation:
    """Does what `odr admin` does, in this process, before or while a server runs. `settings` are those of `ask`.

    with Organisation() as organisation, dashboard() as url:
        ada = organisation.user("ada", "physics", "owner")
        requests.get(f"{url}/api/history", headers=ada.headers)
    """

    def __init__(self, **settings):
        self.settings = load_settings(**settings)
        self.database = Database.open(self.settings)
        self.accounts = Accounts(self.database)

    def __enter__(self):
        return self

    def __exit__(self, *error):
        self.database.close()

    def group(self, name, parent="default", **given):
        """Return the id of a group, which is made if need be. `given` are its `docs`, `models`, `efforts` and so on."""
        known = [group for group in self.accounts.groups.tree() if name in (group.id, group.name)]
        group = known[0] if known else self.accounts.groups.add(ADMIN, name, self.group(parent))
        if given:
            docs = {"docs": [str(path) for path in given["docs"]]} if "docs" in given else {}
            self.accounts.policies.give(group.id, given | docs)
        return group.id

    def user(self, name, group="default", role="researcher"):
        """Give a user a role in a group, making either if need be, and return them with a new token."""
        user = self.accounts.users.add(name, self.group(group), role)
        return Person(user.id, name, self.accounts.tokens.make_for(user.id)[0])

    def principal(self, person, group=None):
        return self.accounts.authenticate(person.token, group)

    def workspace(self, group, models=()):
        return self.accounts.workspace_for(self.group(group), self.settings, models)
