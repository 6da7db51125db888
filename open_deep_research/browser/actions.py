"""What to do on a page before it is read, written in its address: `https://example.org/list#do:click=More&times=3`.

So each state of a page has an address of its own, under which it is logged, cited and opened again.
"""

from dataclasses import dataclass, replace
from urllib.parse import parse_qsl, urlencode

from open_deep_research.core.errors import FetchError

PREFIX = "#do:"
MOST_STEPS = 50
_RENDER, _SUBMIT = "render", "submit"


@dataclass(frozen=True)
class Click:
    label: str
    times: int = 1


@dataclass(frozen=True)
class Fill:
    name: str
    value: str


@dataclass(frozen=True)
class Submit:
    """The sending of the form that was filled in last. After an address's last field it need not be written."""


Action = Click | Fill | Submit


def has_actions(address: str) -> bool:
    return f"#{address.partition('#')[2]}".startswith(PREFIX)


def split_actions(address: str) -> tuple[str, list[Action]]:
    """Return the page's address and the actions, of which `#do:render` has none. Raises FetchError if they are bad."""
    url, _, written = address.partition(PREFIX)
    actions: list[Action] = []
    for name, value in parse_qsl(written.replace(PREFIX, "&"), keep_blank_values=True):
        last = actions[-1] if actions else None
        if name == "times" and isinstance(last, Click):
            if not value.isdecimal() or len(value) > 9 or int(value) < 1:
                raise FetchError(f"times must be a number from 1 to {MOST_STEPS}, not {value!r}")
            actions[-1] = replace(last, times=min(last.times + int(value) - 1, MOST_STEPS))
        elif name == "click" and isinstance(last, Click) and last.label == value:
            actions[-1] = replace(last, times=min(last.times + 1, MOST_STEPS))
        elif name == "click":
            if not value.strip():
                raise FetchError(f"Name the button, as in {PREFIX}click=LABEL")
            actions.append(Click(value))
        elif name == _SUBMIT and not value:
            if not isinstance(last, Fill):
                raise FetchError(f"{_SUBMIT} must follow a field, as in {PREFIX}name=value&{_SUBMIT}")
            actions.append(Submit())
        elif name != _RENDER or value:
            actions.append(Fill(name, value))
    if len(actions) > MOST_STEPS:
        raise FetchError(f"An address may hold at most {MOST_STEPS} actions")
    if actions and isinstance(actions[-1], Fill):
        actions.append(Submit())
    return url, actions


def normalised(address: str) -> str:
    """Return the one spelling of an address with actions."""
    return with_actions(*split_actions(address))


def with_actions(url: str, actions: list[Action]) -> str:
    pairs: list[tuple[str, str]] = []
    for place, action in enumerate(actions, 1):
        if isinstance(action, Fill):
            pairs.append((action.name, action.value))
        elif isinstance(action, Click):
            pairs.append(("click", action.label))
            if action.times > 1:
                pairs.append(("times", str(action.times)))
        elif place < len(actions):
            pairs.append((_SUBMIT, ""))
    return f"{url}{PREFIX}{urlencode(pairs) or _RENDER}"
