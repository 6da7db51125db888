"""Clicks buttons and fills in forms on a page in Chromium. It keeps away from passwords and payment details."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, NamedTuple

from selectolax.lexbor import LexborHTMLParser

from open_deep_research.browser.actions import Action, Click, Fill
from open_deep_research.core.errors import FetchError, RefusedError
from open_deep_research.core.text import clip, count
from open_deep_research.documents.html.controls import BUTTONS
from open_deep_research.documents.html.forms import FIELDS, asks_for_secret

if TYPE_CHECKING:
    from playwright.sync_api import Locator, Page

_CLICKABLE = f'{BUTTONS}, input[type="submit"], [role="tab"], [onclick]'
_DESCRIBE = """elements => elements.map(each => [
    each.getAttribute("name") || each.id,
    (each.tagName == "INPUT" ? each.value : each.textContent).trim() || each.ariaLabel || "",
    !each.disabled && each.ariaDisabled != "true",
    each.checkVisibility(),
    Boolean(each.closest("nav, header, footer")),
    [...document.forms].indexOf(each.form),
])"""
# A field may belong to a form that it does not lie in, and a login box may have no form.
_WITH_FORM = """each => {
    const others = each.form ? [...Reflect.get(HTMLFormElement.prototype, "elements", each.form)]
        : each.parentElement.querySelectorAll("input:not(form input)");
    return [each, ...others].map(element => element.cloneNode().outerHTML).join("");
}"""
_CHOICES = """each => {
    if (each.tagName == "SELECT") return [...each.options].map(option => [option.value, option.text]);
    if (each.type == "radio" || each.type == "checkbox") return [[each.value, each.labels[0]?.textContent ?? ""]];
    return null;
}"""
# Playwright's own actions wait for the navigation that they cause, which in turn waits for this thread.
_CLICK = "each => { setTimeout(() => each.click()); }"
_SET = """(each, value) => { setTimeout(() => {
    if (each.type == "radio" || each.type == "checkbox") return each.checked || each.click();
    Reflect.set(Object.getPrototypeOf(each), "value", value, each);
    for (const kind of ["input", "keyup", "change"]) each.dispatchEvent(new Event(kind, {bubbles: true}));
}); }"""
_SUBMIT = """each => { setTimeout(() => {
    if (!each.form) return each.dispatchEvent(new KeyboardEvent("keydown", {key: "Enter", bubbles: true}));
    const button = [...document.querySelectorAll("button, input")].find(b => b.form == each.form && b.type == "submit");
    button ? button.click() : HTMLFormElement.prototype.requestSubmit.call(each.form);
}); }"""


class _Element(NamedTuple):
    locator: "Locator"
    name: str
    label: str
    is_enabled: bool
    is_visible: bool
    is_in_menu: bool
    form: int


class Interaction:
    """Actions on one page. `settle` waits until the page is at rest, and returns whether time is left."""

    def __init__(self, page: "Page", settle: Callable[[], bool]) -> None:
        self._page, self._settle = page, settle
        self._form: int | None = None
        self._field = ""
        """The name of the field that was filled in last. `_form` is the number of its form."""

    def perform(self, actions: Sequence[Action]) -> list[str]:
        """Do the actions, and return notes on what happened.

        Raises:
            RefusedError: A button or field belongs to a form for a password or a payment.
            FetchError: There is no such button, field or option.
        """
        notes = []
        for action in actions:
            if isinstance(action, Click):
                notes.append(self._click(action))
            elif isinstance(action, Fill):
                self._fill(action)
            else:
                notes.append(self._submit())
        return notes

    def _submit(self) -> str:
        # Some fields send their form themselves, and are gone by now.
        for field in self._fields(self._field)[:1]:
            self._act(field, _SUBMIT)
        return "The form was filled in and sent."

    def _click(self, action: Click) -> str:
        label = clip(action.label, 60)
        for done in range(action.times):
            buttons = [each for each in self._elements(_CLICKABLE) if each.is_visible and each.label]
            button = next((each for each in buttons if _same(each.label, action.label)), None)
            if button is None and done:
                return f"“{label}” was clicked {count(done, 'time')}, and then it was gone."
            if button is None:
                raise FetchError(f"There is no button “{label}”. The buttons: {_listed([b.label for b in buttons])}")
            if not self._act(button, _CLICK):
                return f"“{label}” was clicked {count(done + 1, 'time')}, and then time ran out."
        return f"“{label}” was clicked {count(action.times, 'time')}."

    def _fill(self, action: Fill) -> None:
        fields = self._fields(action.name)
        if not fields:
            names = [each.name for each in self._elements(FIELDS)]
            raise FetchError(f"There is no field “{clip(action.name, 60)}”. The fields: {_listed(names)}")
        offered: list[str] = []
        for field in fields:
            choices = field.locator.evaluate(_CHOICES)
            if choices is None:
                choices = [(action.value, "")]
            chosen = [value for value, _ in choices if value == action.value]
            chosen += [value for value, label in choices if _same(label, action.value)]
            if chosen:
                self._form, self._field = field.form, field.name
                self._act(field, _SET, chosen[0])
                return
            offered += [label or value for value, label in choices]
        raise FetchError(f"“{action.name}” has no option “{clip(action.value, 60)}”. Its options: {_listed(offered)}")

    def _act(self, element: _Element, script: str, value: str = "") -> bool:
        fields = LexborHTMLParser(element.locator.evaluate(_WITH_FORM)).body
        if fields is None or asks_for_secret(fields):
            raise RefusedError("Refused: this form asks for a password or payment details, so it is never used")
        element.locator.evaluate(script, value)
        return self._settle()

    def _fields(self, name: str) -> list[_Element]:
        return [each for each in self._elements(FIELDS) if each.name == name]

    def _elements(self, selector: str) -> list[_Element]:
        """List those that can be used: first those of the form in hand, last those that are hidden or in menus."""
        found = self._page.locator(selector)
        elements = [_Element(found.nth(index), *facts) for index, facts in enumerate(found.evaluate_all(_DESCRIBE))]
        enabled = [each for each in elements if each.is_enabled]
        return sorted(enabled, key=lambda each: (each.form != self._form, not each.is_visible, each.is_in_menu))


def _same(one: str, other: str) -> bool:
    return one.casefold().split() == other.casefold().split()


def _listed(names: list[str]) -> str:
    return clip(", ".join(dict.fromkeys(clip(" ".join(name.split()), 40) for name in names if name)), 400) or "none"
