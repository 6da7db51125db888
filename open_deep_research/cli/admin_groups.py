"""The commands of `odr admin` for groups, their settings and their keys."""

import argparse
import getpass
import sys
from dataclasses import asdict
from typing import Any

from open_deep_research.accounts.principal import ADMIN
from open_deep_research.cli.admin import done, group_named, opened, show_list
from open_deep_research.cli.admin_flags import GROUP_SETTINGS
from open_deep_research.cli.output import text_in
from open_deep_research.core.errors import SetupError
from open_deep_research.core.settings import load_settings


def add(arguments: argparse.Namespace) -> int:
    with opened() as accounts:
        group = accounts.groups.add(ADMIN, arguments.name, group_named(accounts, arguments.parent).id)
        path = accounts.groups.tree().path(group.id)
    return done(arguments, f"Added the group {path}.", **asdict(group), path=path)


def list_all(arguments: argparse.Namespace) -> int:
    with opened() as accounts:
        tree = accounts.groups.tree()
        groups = [
            {**asdict(group), "path": tree.path(group.id), "given": accounts.policies.given(group.id)} for group in tree
        ]
    rows = [(group["id"], group["path"], _in_words(group["given"])) for group in groups]
    return show_list(arguments, groups, rows, "")


def rename(arguments: argparse.Namespace) -> int:
    with opened() as accounts:
        group = accounts.groups.rename(ADMIN, group_named(accounts, arguments.group).id, arguments.name)
    return done(arguments, f"The group is now called {group.name}.", **asdict(group))


def remove(arguments: argparse.Namespace) -> int:
    with opened() as accounts:
        group = group_named(accounts, arguments.group)
        accounts.groups.remove(ADMIN, group.id)
    left = f"Its runs and its library stay in groups/{group.id} under the output folder and the data folder."
    return done(arguments, f"Removed the group {group.name}. {left}", **asdict(group))


def give(arguments: argparse.Namespace) -> int:
    flags = {name: value for name in GROUP_SETTINGS.values() if (value := getattr(arguments, name)) is not None}
    if not flags and not arguments.reset:
        raise SetupError("Give at least one flag, such as --docs or --model (see `odr admin set-group --help`)")
    with opened() as accounts:
        group = group_named(accounts, arguments.group)
        accounts.policies.give(group.id, _checked(flags), [GROUP_SETTINGS[flag] for flag in arguments.reset])
        given = accounts.policies.given(group.id)
    return done(arguments, f"{group.name} has {_in_words(given) or 'nothing of its own'}.", **given)


def set_key(arguments: argparse.Namespace) -> int:
    if arguments.value or "=" in arguments.name:
        raise SetupError("Others can read a command line: give only the key's name, and the key on standard input")
    with opened() as accounts:
        group = group_named(accounts, arguments.group)
        value = getpass.getpass("The key: ") if sys.stdin.isatty() else text_in("-")
        accounts.policies.set_key(ADMIN, group.id, arguments.name, value)
    return done(arguments, f"{group.name} now uses its own {arguments.name}.", group_id=group.id, name=arguments.name)


def remove_key(arguments: argparse.Namespace) -> int:
    with opened() as accounts:
        group = group_named(accounts, arguments.group)
        accounts.policies.remove_key(ADMIN, group.id, arguments.name)
    return done(arguments, f"Removed {arguments.name} from {group.name}.", group_id=group.id, name=arguments.name)


def _checked(flags: dict[str, Any]) -> dict[str, Any]:
    """Validate the flags as a run's settings are, so that a mistake shows now and not at the group's next question."""
    lists = {
        name: list(dict.fromkeys(part.strip() for value in flags[name] for part in value.split(",") if part.strip()))
        for name in ("models", "efforts")
        if name in flags
    }
    if not all(lists.values()):
        raise SetupError("--model needs a model's id. `--reset model` gives the group its parent's models")
    others = {name: value for name, value in flags.items() if name not in lists}
    settings = load_settings(**others)
    checked = settings.model_dump(mode="json", include=set(others))
    if "mcp_servers" in others:
        checked["mcp_servers"] = settings.mcp_servers
    if "docs" in others and (missing := [path for path in settings.docs if not path.exists()]):
        raise SetupError(f"There is no file or folder at {missing[0]}")
    return checked | lists


def _in_words(given: dict[str, Any]) -> str:
    return "; ".join(
        f"{name}: {', '.join(map(str, value)) if isinstance(value, list) else value}" for name, value in given.items()
    )
