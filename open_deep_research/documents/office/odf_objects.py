"""Read the formulas, charts, embedded files and form fields of an OpenDocument file."""

import base64
from functools import partial
from xml.etree.ElementTree import Element, tostring

from open_deep_research.core.errors import DocumentError
from open_deep_research.documents.embedded import EmbeddedObjects
from open_deep_research.documents.html.embedded import to_markdown
from open_deep_research.documents.office.markup import integer
from open_deep_research.documents.office.symbols import tick_box
from open_deep_research.documents.package import Package, pack
from open_deep_research.documents.xml_tree import strip_namespaces

_MEDIA_TYPE = "application/vnd.oasis.opendocument."


def formula(math: Element) -> str:
    return to_markdown(tostring(strip_namespaces(math), encoding="unicode"))


def read_object(objects: EmbeddedObjects, node: Element) -> str:
    """Read a `draw:object` or a `draw:object-ole`, whose tree has lost its namespaces."""
    package = objects.payload.package
    if (math := node.find("math")) is not None:
        return formula(math)
    if encoded := node.findtext("binary-data"):
        return objects.read("", partial(base64.b64decode, encoded))
    name = package.resolve("content.xml", node.get(":href", ""))
    if name in package:
        return objects.read(name, partial(package.read, name))
    name = package.resolve("content.xml", f"{node.get(':href', '')}/content.xml").removesuffix("/content.xml")
    if f"{name}/content.xml" not in package:
        return objects.unread(node.get(":href", ""), "it is kept outside this file")
    try:
        content = package.tree(f"{name}/content.xml")
    except DocumentError as error:
        return objects.unread(name, str(error))
    if content.tag == "math":
        return formula(content)
    kind = "text" if content.find("body/spreadsheet") is None else "spreadsheet"
    return objects.read(name, partial(_folder, package, f"{name.lower()}/", kind))


def _folder(package: Package, folder: str, kind: str) -> bytes:
    parts = {name.removeprefix(folder): package.read(name) for name in package.parts if name.startswith(folder)}
    return pack(parts | {"mimetype": f"{_MEDIA_TYPE}{kind}".encode()})


def control_value(control: Element) -> str:
    """Return what a form's control shows."""
    if control.tag in ("checkbox", "radio"):
        state = control.get(":current-state") or control.get(":current-selected")
        is_ticked = (state or control.get(":state") or control.get(":selected")) in ("checked", "true")
        return f"{tick_box(is_ticked)} {control.get(':label', '')}".strip()
    if control.tag == "listbox":
        chosen = [option for option in control if option.get(":current-selected") == "true"]
        chosen = chosen or [option for option in control if option.get(":selected") == "true"]
        return ", ".join(option.get(":label") or option.text or "" for option in chosen)
    if control.tag == "fixed-text":
        return control.get(":label", "")
    return "" if control.tag == "password" else control.get(":current-value") or control.get(":value", "")


def field_value(field: Element) -> str:
    """Return the state of a Word form field, as LibreOffice saves it."""
    settings = [(setting.get(":name"), setting.get(":value", "")) for setting in field]
    if field.get(":type", "").endswith("FORMCHECKBOX"):
        return tick_box(dict(settings).get("Checkbox_Checked") == "true")
    entries = dict(enumerate(value for name, value in settings if name == "Dropdown_ListEntry"))
    return entries.get(integer(dict(settings).get("Dropdown_Selected")), "")
