"""Puts facts into words, and keeps some words and names for held-out worlds."""

from functools import cache
from hashlib import sha256
from importlib.resources import files

import yaml

from open_deep_research.training.world.dice import Dice

# No name can hold another: no onset ends another, and the rest has one length. A stemmer leaves the endings alone.
_ONSETS = ("b", "d", "f", "g", "k", "m", "n", "p", "s", "t", "v", "z", "br", "dr", "gr", "tr", "th", "ch")
_LETTERS = (_ONSETS, "aeiou", "lmnrsvdtb", "aeiou", "lmnrsvdtkg", "aeiou", "nmkxr")


@cache
def _all_wordings() -> dict[str, dict[str, list[str]]]:
    text = files("open_deep_research.training.world").joinpath("wordings.yaml").read_text(encoding="utf-8")
    return dict(yaml.safe_load(text))


def _digest(text: str) -> bytes:
    return sha256(text.encode()).digest()


@cache
def wordings(topic: str, use: str, held_out: bool) -> tuple[str, ...]:
    """Return one side of a list in `wordings.yaml`. The two sevenths with the lowest hashes are held out."""
    ranked = sorted(_all_wordings()[topic].get(use, ()), key=_digest)
    cut = len(ranked) * 2 // 7
    return tuple(ranked[:cut] if held_out else ranked[cut:])


class Writer:
    """Chooses the words and names of one world."""

    def __init__(self, dice: Dice, held_out: bool) -> None:
        self._dice = dice
        self._held_out = held_out
        self._names: set[str] = set()

    def template(self, topic: str, use: str) -> str:
        return self._dice.pick(wordings(topic, use, self._held_out))

    def say(self, topic: str, use: str, **slots: str) -> str:
        return self.template(topic, use).format(**slots)

    def new_name(self) -> str:
        """Invent a name. A quarter of all names, chosen by their hash, belong to held-out worlds."""
        while True:
            name = "".join(self._dice.pick(options) for options in _LETTERS).capitalize()
            is_fresh = name not in self._names and not name.endswith(("er", "tor"))  # Those read as English nouns.
            if is_fresh and (_digest(name)[0] % 4 == 0) == self._held_out:
                self._names.add(name)
                return name


def listed(values: tuple[str, ...]) -> str:
    """Join values as prose does."""
    return values[0] if len(values) == 1 else f"{', '.join(values[:-1])} and {values[-1]}"
