"""The commands of `odr admin`, and their flags."""

import argparse
from typing import Any

from open_deep_research.cli.admin_plan_flags import add_plan_commands
from open_deep_research.cli.flags import add_allow_host, add_command, add_mcp_server, whole_number

_ROLES = ["owner", "researcher", "requester"]
_GROUP = "a group's name, its path such as physics/optics, or its id"
_USER = "a name that add-user was given, or a user's id"
GROUP_SETTINGS = {
    "docs": "docs",
    "web": "web",
    "search": "search",
    "deny": "deny",
    "only": "only",
    "allow-host": "allow_host",
    "mcp-server": "mcp_servers",
    "model": "models",
    "effort": "efforts",
    "api-base": "api_base",
    "price": "price",
    "context-window": "context_window",
}
"""The flags of `set-group`, and the names that their values are stored under."""


def add_admin(commands: Any) -> None:
    parser = commands.add_parser("admin", help="manage a server's groups, users, tokens and plans")
    admin = parser.add_subparsers(required=True, metavar="COMMAND")
    _add_groups(admin)
    _add_policy(admin)
    _add_users(admin)
    _add_tokens(admin)
    _add_sign_in(admin)
    add_plan_commands(admin)
    audit = add_command(admin, "audit", "admin:audit", "list who changed what, the newest first")
    audit.add_argument("--group", default="default", metavar="G", help="only this group and those below it")
    audit.add_argument("--limit", type=whole_number, default=50, metavar="N", help="default: 50")


def _add_groups(admin: Any) -> None:
    add = add_command(admin, "add-group", "admin_groups:add", "add a group, with runs and a library of its own")
    add.add_argument("name", metavar="NAME")
    add.add_argument("--parent", default="default", metavar="G", help="its owners own this one too (default: default)")
    add_command(admin, "groups", "admin_groups:list_all", "list the groups, with what each has been given")
    rename = add_command(admin, "rename-group", "admin_groups:rename", "rename a group; its folders stay as they are")
    remove = add_command(admin, "remove-group", "admin_groups:remove", "close a group; its folders stay on the disk")
    for command in (rename, remove):
        command.add_argument("group", metavar="G", help=_GROUP)
    rename.add_argument("name", metavar="NAME")


def _add_policy(admin: Any) -> None:
    give = add_command(admin, "set-group", "admin_groups:give", "give a group its documents, models and efforts")
    give.epilog = "Repeat a flag to give several values. They replace the group's earlier values for that flag."
    give.add_argument("--docs", action="append", metavar="PATH", help="a folder, file, JSONL or ZIM to search")
    give.add_argument("--web", action=argparse.BooleanOptionalAction, help="use the web (default: unless --docs)")
    give.add_argument("--search", action="append", metavar="NAMES", help="search providers to try, in order")
    give.add_argument("--deny", action="append", metavar="SITES", help="never show or open these hosts or paths")
    give.add_argument("--only", action="append", metavar="SITES", help="show and open only these hosts or paths")
    add_allow_host(give)
    add_mcp_server(give)
    give.add_argument("--model", dest="models", action="append", metavar="ID", help="a model; the first is the default")
    give.add_argument("--effort", dest="efforts", action="append", choices=["quick", "standard", "deep", "heavy"])
    give.add_argument("--api-base", metavar="URL", help="the address of the group's model server, or '' for none")
    give.add_argument("--price", metavar="IN,OUT", help="dollars per million tokens")
    give.add_argument("--context-window", metavar="TOKENS", help="for models that LiteLLM does not list")
    give.add_argument(
        "--reset", action="append", default=[], choices=GROUP_SETTINGS, metavar="FLAG", help="undo a flag, such as docs"
    )
    set_key = add_command(admin, "set-key", "admin_groups:set_key", "give a group a key, read from standard input")
    remove_key = add_command(admin, "remove-key", "admin_groups:remove_key", "take a key from a group")
    for command in (give, set_key, remove_key):
        command.add_argument("group", metavar="G", help=_GROUP)
    for command in (set_key, remove_key):
        command.add_argument("name", metavar="NAME", help="its usual variable, such as OPENAI_API_KEY")
    # Without this, the parser's complaint would print the key.
    set_key.add_argument("value", nargs="*", help=argparse.SUPPRESS)


def _add_users(admin: Any) -> None:
    add = add_command(admin, "add-user", "admin_users:add", "add a user, or give one a role in a group")
    add.add_argument("name", metavar="NAME", help="a new name, or a user's name or id")
    add_command(admin, "users", "admin_users:list_all", "list the users and their roles")
    remove = add_command(admin, "remove-user", "admin_users:remove", "end a user's access; their runs stay")
    remove.add_argument("name", metavar="NAME", help=_USER)
    remove.add_argument("--group", metavar="G", help="only take them out of this group")
    _add_role(add)


def _add_tokens(admin: Any) -> None:
    token = add_command(admin, "token", "admin_users:token", "print a new bearer token for a user")
    token.add_argument("--group", metavar="G", help="only for this group and those below it (default: all of theirs)")
    token.add_argument("--role", choices=_ROLES, help="the highest role that it can act in (default: the user's)")
    token.add_argument("--days", type=whole_number, metavar="N", help="until it expires (default: 90, at most 366)")
    token.add_argument("--label", default="", metavar="TEXT", help="what it is for")
    tokens = add_command(admin, "tokens", "admin_users:tokens", "list the tokens that still work")
    tokens.add_argument("name", nargs="?", metavar="NAME", help="only this user's")
    revoke = add_command(admin, "revoke-token", "admin_users:revoke", "end a token, and whatever was made with it")
    revoke.add_argument("token_id", metavar="ID", help="as `odr admin tokens` lists it")
    sign_out = add_command(admin, "sign-out", "admin_users:sign_out", "end a user's sessions in every browser")
    for command in (token, sign_out):
        command.add_argument("name", metavar="NAME", help=_USER)


def _add_sign_in(admin: Any) -> None:
    invite = add_command(admin, "invite", "admin_sign_in:invite", "print a link with which one person joins a group")
    link = add_command(admin, "link", "admin_sign_in:link", "print a link whose holder signs in as a user from then on")
    link.add_argument("name", metavar="NAME", help=_USER)
    for command in (invite, link):
        command.add_argument("--days", type=whole_number, metavar="N", help="until it expires (default: 7, at most 30)")
    add = add_command(admin, "add-claim", "admin_sign_in:add_claim", "give a role to one of the provider's groups")
    add_command(admin, "claims", "admin_sign_in:claims", "list which of the provider's groups have a role")
    remove = add_command(admin, "remove-claim", "admin_sign_in:remove_claim", "take that role away again")
    remove.add_argument("--group", required=True, metavar="G", help=_GROUP)
    for command in (add, remove):
        command.add_argument("value", metavar="VALUE", help="a value of the groups claim, exactly as it is sent")
    for command in (invite, add):
        _add_role(command)


def _add_role(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--group", required=True, metavar="G", help=_GROUP)
    parser.add_argument("--role", required=True, choices=_ROLES)
