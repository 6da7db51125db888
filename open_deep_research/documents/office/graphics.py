"""Read charts and SmartArt, which Word and PowerPoint keep in separate parts."""

from datetime import date, timedelta
from xml.etree.ElementTree import Element

from open_deep_research.core.errors import DocumentError
from open_deep_research.documents.office.markup import Block, cell, integer, table
from open_deep_research.documents.package import Package, Relation


def graphic(package: Package, relation: Relation | None) -> str:
    if relation is None:
        return ""
    try:
        root = package.tree(relation.target)
    except DocumentError as error:
        return f"[A chart or diagram was not read: {error}]"
    if relation.kind == "diagramData":
        return "\n".join(f"- {text}" for point in root.iter("pt") if (text := _words(point)))
    return _chart(root)


def _words(element: Element | None) -> str:
    if element is None:
        return ""
    lines = ["".join(text.text or "" for text in line.iter("t")) for line in element.iter("p")]
    return " ".join(" ".join(lines + [value.text or "" for value in element.iter("v")]).split())


def _chart(root: Element) -> str:
    area = root.findall("chart/plotArea/*")
    kinds = dict.fromkeys(plot.tag.removesuffix("Chart") for plot in area if plot.tag.endswith("Chart"))
    title = _words(root.find("chart/title"))
    axes = [name for axis in area if (name := _words(axis.find("title")))]
    caption = f"Chart ({', '.join(kinds)})" if kinds else "Chart"
    if title:
        caption += f": {title}"
    if axes:
        caption += f". Axes: {'; '.join(axes)}"

    # Series over the same categories share a table.
    tables: dict[tuple[tuple[int, str], ...], list[tuple[str, dict[int, str]]]] = {}
    for number, series in enumerate(root.iter("ser"), 1):
        categories = _points(series.find("cat")) or _points(series.find("xVal"))
        name = _words(series.find("tx")) or f"Series {number}"
        columns = tables.setdefault(tuple(categories.items()), [])
        columns.append((name, _points(series.find("val")) or _points(series.find("yVal"))))
        if sizes := _points(series.find("bubbleSize")):
            columns.append((f"{name} size", sizes))
    if not tables:
        return f"{caption} [its data was not read]"
    return "\n\n".join([caption, *(_table(dict(categories), columns) for categories, columns in tables.items())])


def _table(categories: dict[int, str], columns: list[tuple[str, dict[int, str]]]) -> str:
    indexes = sorted({*categories, *(index for _, values in columns for index in values)})
    rows = [["Category", *(name for name, _ in columns)]]
    for index in indexes:
        label = categories.get(index, "") if categories else str(index + 1)
        rows.append([label, *(values.get(index, "") for _, values in columns)])
    return table([[cell([Block(text)]) for text in row] for row in rows])


def _points(source: Element | None) -> dict[int, str]:
    """Return the values that the chart last showed, by position."""
    if source is None:
        return {}
    first, *outer = [
        {integer(point.get("idx")): point.findtext("v") or "" for point in level.iter("pt")}
        for level in list(source.iter("lvl")) or [source]
    ]
    if "yy" in (source.findtext(".//formatCode") or "").lower():
        first = {index: _date(value) for index, value in first.items()}
    for level in outer:
        group = ""
        for index in sorted(first):
            group = level.get(index, group)
            first[index] = f"{group} / {first[index]}"
    return first


def _date(serial: str) -> str:
    days = integer(serial.removesuffix(".0"))
    return str(date(1899, 12, 30) + timedelta(days)) if 60 < days < 200_000 else serial
