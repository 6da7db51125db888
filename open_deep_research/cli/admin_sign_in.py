"""The commands of `odr admin` that let people in through the identity provider."""

import argparse

from open_deep_research.accounts.links import PUBLIC_URL_VARIABLE, invitation_path, public_url
from open_deep_research.accounts.principal import ADMIN
from open_deep_research.cli.admin import done, group_named, opened, show_list
from open_deep_research.cli.output import say, say_json, tell
from open_deep_research.core.settings import load_settings


def invite(arguments: argparse.Namespace) -> int:
    address, days = public_url(load_settings().credentials), {"days": arguments.days} if arguments.days else {}
    with opened() as accounts:
        secret, _ = accounts.invitations.make(ADMIN, group_named(accounts, arguments.group).id, arguments.role, **days)
    return _show_link(arguments, address, secret)


def link(arguments: argparse.Namespace) -> int:
    address, days = public_url(load_settings().credentials), {"days": arguments.days} if arguments.days else {}
    with opened() as accounts:
        secret = accounts.invitations.make_for_account(accounts.users.find(arguments.name).id, **days)
    return _show_link(arguments, address, secret)


def add_claim(arguments: argparse.Namespace) -> int:
    with opened() as accounts:
        group = group_named(accounts, arguments.group)
        accounts.claim_rules.add(arguments.value, group.id, arguments.role)
    message = f"Whoever signs in with {arguments.value} among their groups is {arguments.role} in {group.name}."
    return done(arguments, message, value=arguments.value, group_id=group.id, role=arguments.role)


def claims(arguments: argparse.Namespace) -> int:
    with opened() as accounts:
        rules, tree = accounts.claim_rules.all(), accounts.groups.tree()
    rows = [(rule.value, f"{rule.role} in {tree.path(rule.group_id)}") for rule in rules]
    return show_list(arguments, rules, rows, "No claim gives a role.")


def remove_claim(arguments: argparse.Namespace) -> int:
    with opened() as accounts:
        group = group_named(accounts, arguments.group)
        accounts.claim_rules.remove(arguments.value, group.id)
    message = f"{arguments.value} no longer gives a role in {group.name}."
    return done(arguments, message, value=arguments.value, group_id=group.id)


def _show_link(arguments: argparse.Namespace, address: str, secret: str) -> int:
    if arguments.json:
        say_json({"link": address + invitation_path(secret)})
    else:
        say(address + invitation_path(secret))
    if not address:
        tell(f"Put the server's address before this, or set {PUBLIC_URL_VARIABLE}.")
    return 0
