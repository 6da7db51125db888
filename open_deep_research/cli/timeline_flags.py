"""The flags of `odr timeline`."""

from typing import Any

from open_deep_research.cli.flags import add_command, whole_number


def add_timeline(commands: Any) -> None:
    parser = add_command(commands, "timeline", "timeline:timeline", "list how a web page changed")
    parser.add_argument("url")
    parser.add_argument("--from", dest="start", metavar="DATE", help="default: its first copy")
    parser.add_argument("--to", dest="end", metavar="DATE", help="default: its last copy")
    parser.add_argument("--max-fetches", type=whole_number, metavar="N", help="copies to read (default: 20)")
