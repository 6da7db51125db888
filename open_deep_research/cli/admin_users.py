"""The commands of `odr admin` for users and their tokens."""

import argparse
from dataclasses import asdict

from open_deep_research.accounts.principal import ADMIN
from open_deep_research.cli.admin import done, group_named, opened, show_list
from open_deep_research.cli.output import say, say_json


def add(arguments: argparse.Namespace) -> int:
    with opened() as accounts:
        group, is_first = group_named(accounts, arguments.group), not accounts.has_users()
        user = accounts.users.add(arguments.name, group.id, arguments.role)
    news = " From now on `odr serve` needs a sign-in, and `odr admin token` makes a token." if is_first else ""
    return done(arguments, f"{user.name} is now {arguments.role} in {group.name}.{news}", **asdict(user))


def list_all(arguments: argparse.Namespace) -> int:
    with opened() as accounts:
        users, tree = accounts.users.all(), accounts.groups.tree()
    rows = [
        (
            user.id,
            user.name,
            user.email or "",
            "provider" if user.is_linked else "tokens only",
            ", ".join(f"{role} in {tree.path(group_id)}" for group_id, role in user.roles.items()),
        )
        for user in users
    ]
    return show_list(arguments, users, rows, "There are no users.")


def remove(arguments: argparse.Namespace) -> int:
    with opened() as accounts:
        user = accounts.users.find(arguments.name)
        if arguments.group is None:
            accounts.users.remove(user.id)
            return done(arguments, f"Removed {user.name}.", id=user.id)
        group = group_named(accounts, arguments.group)
        accounts.members.remove(ADMIN, group.id, user.id)
    return done(arguments, f"Removed {user.name} from {group.name}.", id=user.id, group_id=group.id)


def token(arguments: argparse.Namespace) -> int:
    with opened() as accounts:
        user = accounts.users.find(arguments.name)
        group_id = None if arguments.group is None else group_named(accounts, arguments.group).id
        days = {"days": arguments.days} if arguments.days else {}
        secret, made = accounts.tokens.make_for(user.id, arguments.label, group_id, arguments.role, **days)
    if arguments.json:
        say_json({"secret": secret, "token_id": made.token_id, "expires": made.expires.isoformat()})
    else:
        say(secret)
    return 0


def tokens(arguments: argparse.Namespace) -> int:
    with opened() as accounts:
        users = accounts.users.all() if arguments.name is None else [accounts.users.find(arguments.name)]
        names: dict[str | None, str] = {user.id: user.name for user in users}
        found, tree = [each for each in accounts.tokens.of(ADMIN) if each.user_id in names], accounts.groups.tree()
    rows = [
        (
            each.token_id,
            names[each.user_id],
            f"up to {each.role} in {tree.path(each.group_id) if each.group_id else 'their groups'}",
            f"expires {each.expires:%Y-%m-%d}",
            f"used {each.last_used:%Y-%m-%d}" if each.last_used else "never used",
            each.label,
        )
        for each in found
    ]
    return show_list(arguments, found, rows, "There are no tokens.")


def revoke(arguments: argparse.Namespace) -> int:
    with opened() as accounts:
        accounts.tokens.revoke(ADMIN, arguments.token_id)
    return done(arguments, "Revoked the token.", token_id=arguments.token_id)


def sign_out(arguments: argparse.Namespace) -> int:
    with opened() as accounts:
        user = accounts.users.find(arguments.name)
        accounts.sessions.close_all(ADMIN, user.id)
    return done(arguments, f"Signed {user.name} out. Their tokens still work.", id=user.id)
