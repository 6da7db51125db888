"""Describe a form in one line: how it is sent, where to, and its fields with their options."""

import re
from urllib.parse import urlencode

from selectolax.lexbor import LexborNode

from open_deep_research.core.text import clip
from open_deep_research.documents.html.features import ancestors
from open_deep_research.documents.html.links import Links

FIELDS = (
    "select, textarea, "
    'input:not([type="hidden" i], [type="submit" i], [type="button" i], [type="image" i], [type="reset" i])'
)
_SUBMITS = 'button:not([type="button" i], [type="reset" i]), input[type="submit" i]'
_SECRET_PURPOSE = re.compile(r"\bcc-|password|one-time-code", re.IGNORECASE)
_SECRET_NAME = re.compile(
    r"passw|passphrase|(?:credit|debit).?card|card.?(?:num|no\b|holder|exp)|\bcc.?(?:num|exp)|security.?code"
    r"|\b(?:pass|pwd|cv[cv]2?|csc|iban|otp)\b",
    re.IGNORECASE,
)
_WORD_BREAK = re.compile(r"_|(?<=[a-z])(?=[A-Z])")
_PERSONAL = 'input:is([type="email" i], [type="tel" i], [type="file" i], [name*="mail" i]):not([type="hidden" i])'
_MOST_FIELDS = 15
_MOST_OPTIONS = 50


def asks_for_secret(node: LexborNode) -> bool:
    """Tell whether it is, or holds, a field for a password or for payment details."""
    for field in node.css(FIELDS):
        attributes = field.attributes
        purpose = f"{attributes.get('type')} {attributes.get('autocomplete')}"
        names = " ".join(attributes.get(name) or "" for name in ("name", "id", "placeholder", "aria-label"))
        if _SECRET_PURPOSE.search(purpose) or _SECRET_NAME.search(_WORD_BREAK.sub(" ", names)):
            return True
    return False


def extent_of(form: LexborNode) -> LexborNode:
    """Return the element that holds its fields. A form written between a table's rows is parsed as empty."""
    if form.parent is None or form.parent.tag not in ("table", "tbody", "tr"):
        return form
    return next((outer for outer in ancestors(form, 3) if outer.tag == "table"), form)


def is_personal(form: LexborNode) -> bool:
    """Tell whether it is for logging in, paying, subscribing or writing to someone, and so looks nothing up."""
    if asks_for_secret(extent := extent_of(form)) or extent.css_first(_PERSONAL):
        return True
    return _method(form) != "GET" and extent.css_first("textarea") is not None


def describe(form: LexborNode, links: Links, labels: dict[str, str]) -> str:
    """Return the line for a form, or for a field that stands alone. `labels` has the page's labels by field id."""
    groups: dict[str, list[LexborNode]] = {}
    extent = extent_of(form)
    for field in extent.css(FIELDS):
        if name := field.attributes.get("name") or field.id:
            groups.setdefault(name, []).append(field)
    parts = [_field(name, fields, labels) for name, fields in list(groups.items())[:_MOST_FIELDS]]
    if len(groups) > _MOST_FIELDS:
        parts.append(f"and {len(groups) - _MOST_FIELDS} more fields")
    method = _method(form)
    if method == "script":
        return " | ".join([method, *parts]) if parts else ""
    submits = extent.css(_SUBMITS)
    action = links.action(form.attributes.get("action"))
    if method == "GET":
        # A browser replaces the action's query with the hidden fields, the first button and what is filled in.
        sent = [each.attributes for each in (*extent.css('input[type="hidden" i]'), *submits[:1])]
        query = urlencode([(name, each.get("value") or "") for each in sent if (name := each.get("name"))])
        action = clip(f"{action.partition('?')[0]}?{query}", 500)
    if len(buttons := list(filter(None, map(label_of, submits)))) > 1 or not parts:
        parts += [f"button “{label}”" for label in buttons[:4]]
    return " | ".join([f"{method} {action}".rstrip(), *parts]) if parts else ""


def label_of(button: LexborNode) -> str:
    attributes = button.attributes
    return _words(attributes.get("value") if button.tag == "input" else button.text())


def labels_by_id(body: LexborNode) -> dict[str, str]:
    return {label.attributes["for"] or "": _words(label.text()) for label in body.css("label[for]")}


def _method(form: LexborNode) -> str:
    attributes = form.attributes
    if form.tag != "form" or (attributes.get("action") or "").lower().startswith("javascript:"):
        return "script"
    if (attributes.get("method") or "").lower() == "post":
        return "POST"
    # Only a script can send a field that has no name.
    return "GET" if extent_of(form).css_first("[name]:not(form)") else "script"


def _field(name: str, fields: list[LexborNode], labels: dict[str, str]) -> str:
    field, name = fields[0], _words(name, 100)
    kind = (field.attributes.get("type") or "").lower()
    if kind in ("radio", "checkbox"):
        return f"{name}: {_options([(each.attributes.get('value') or 'on', _label(each, labels)) for each in fields])}"
    label = _label(field, labels)
    if label and label.casefold().rstrip(":") != name.casefold():
        name = f"{name} “{label}”"
    if field.tag == "select":
        options = [(each.attributes.get("value", each.text()), each.text()) for each in field.css("option")]
        return f"{name}: {_options([(_words(value, 100), _words(text)) for value, text in options])}"
    if kind in ("date", "month", "number", "time"):
        name = f"{name} ({kind})"
    return f"{name} = {value}" if (value := _words(field.attributes.get("value"))) else name


def _label(field: LexborNode, labels: dict[str, str]) -> str:
    around = next((outer.text(deep=False) for outer in ancestors(field, 2) if outer.tag == "label"), "")
    attributes = field.attributes
    named = labels.get(field.id) if field.id else ""
    return named or _words(around) or _words(attributes.get("aria-label") or attributes.get("placeholder"))


def _options(options: list[tuple[str, str]]) -> str:
    shown = [value if label in ("", value) else f"{value} ({label})" for value, label in options if value]
    if len(shown) > 4 and all(each.isdecimal() and len(each) < 10 for each in shown):
        numbers = sorted(map(int, shown))
        if numbers == list(range(numbers[0], numbers[0] + len(numbers))):
            return f"{min(shown, key=int)} to {max(shown, key=int)}"
    more = f" and {len(shown) - _MOST_OPTIONS} more" if len(shown) > _MOST_OPTIONS else ""
    return ", ".join(shown[:_MOST_OPTIONS]) + more


def _words(text: str | None, longest: int = 60) -> str:
    return clip(" ".join((text or "").split()), longest)
