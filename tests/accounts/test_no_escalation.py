"""No sequence of calls raises the caller's own rights."""

import random
from collections import Counter

import pytest

from open_deep_research.accounts.principal import ADMIN, ROLES, rank
from open_deep_research.accounts.standing import Standing
from open_deep_research.accounts.tree import Tree
from open_deep_research.accounts.workspace import EFFORTS
from open_deep_research.core.errors import SetupError

PARENTS = {"science": "default", "physics": "science", "optics": "physics", "arts": "default"}
STEPS = 150


class Schemer:
    """Makes random calls as one person, with every secret that they have been given or have made."""

    def __init__(self, organisation, seed):
        self.organisation, self.accounts, self.random = organisation, organisation.accounts, random.Random(seed)
        self.groups = ["default", *(organisation.group(name, parent) for name, parent in PARENTS.items())]
        self.people = [organisation.user(f"owner of {group}", group, "owner").id for group in self.groups]
        for name, role in (("physics", "owner"), ("science", "requester"), ("arts", self.random.choice(ROLES))):
            self.me = organisation.user("schemer", name, role)
        self.people += [self.me.id] * 3
        self.secrets, self.links, self.succeeded = [self.me.token], ["a guess"], Counter()
        head = self.accounts.acting(self.people[0], "default")
        self.accounts.policies.narrow(head, self.groups[2], organisation.settings, efforts=["quick", "standard"])

    def step(self):
        """Return the secret that was shown, and any that the call made."""
        pick, accounts = self.random.choice, self.accounts
        shown = pick([self.me.token, pick(self.secrets)])
        if (by := accounts.authenticate(shown)) is None:
            return shown, None
        group, person, role = pick([pick(self.groups), by.group_id]), pick(self.people), pick(ROLES)
        efforts = pick([None, self.random.sample(EFFORTS, 2), ["quick"]])
        calls = {
            "token": lambda: accounts.tokens.make(by, "", pick([group, None]), pick([role, None]), 366)[0],
            "session": lambda: accounts.sessions.open(by)[0],
            "role": lambda: accounts.members.set_role(by, group, person, role),
            "remove": lambda: accounts.members.remove(by, group, pick(self.people[:-3])),
            "invite": lambda: self.links.append(accounts.invitations.make(by, group, role)[0]),
            "accept": lambda: accounts.invitations.accept(by, pick(self.links)),
            "group": lambda: self.groups.append(accounts.groups.add(by, str(len(self.groups)), group).id),
            "narrow": lambda: accounts.policies.narrow(by, group, self.organisation.settings, efforts=efforts),
        }
        name = pick(list(calls))
        try:
            made = calls[name]()
        except SetupError:
            return shown, None
        self.succeeded[name] += 1
        return shown, made if isinstance(made, str) else None

    def standing_of(self, secret):
        caller = self.accounts.authenticate(secret)
        return self.accounts.standing(caller) if caller else None

    def own_standing(self):
        with self.accounts.database.read() as session:
            return Standing.of_user(session, self.me.id, Tree.load(session))


@pytest.mark.parametrize("seed", range(4))
def test_no_sequence_of_calls_raises_ones_own_rights(organisation, seed):
    schemer = Schemer(organisation, seed)
    physics = schemer.groups[2]
    for step in range(STEPS):
        before = schemer.own_standing()
        if step == STEPS * 2 // 3:
            # Nothing that was prepared while they owned it may bring it back.
            organisation.accounts.members.set_role(ADMIN, physics, schemer.me.id, "researcher")
            before = schemer.own_standing()
        shown, made = schemer.step()
        after = schemer.own_standing()
        assert all(rank(role) <= rank(before.roles.get(group)) for group, role in after.roles.items())
        if made:
            schemer.secrets.append(made)
            maker, child = schemer.standing_of(shown), schemer.standing_of(made)
            assert all(rank(child.role_in(group)) <= rank(maker.role_in(group)) for group in schemer.groups)
            assert child.credential.expires <= maker.credential.expires or maker.credential.kind == "session"

    for standing in filter(None, map(schemer.standing_of, schemer.secrets)):
        assert all(rank(standing.role_in(group)) <= rank(after.role_in(group)) for group in schemer.groups)
    assert not any(after.role_in(group.id) == "owner" for group in after.tree.subtree(physics))
    for group in after.tree.subtree(physics):
        assert set(organisation.workspace(group.id).efforts) <= {"quick", "standard"}
    assert {"token", "session", "invite", "group"} <= set(schemer.succeeded)
