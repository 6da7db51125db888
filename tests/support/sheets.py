"""A finished table and a typed answer, with every kind of value and status."""

from open_deep_research.core.result import Citation, FieldEvidence, Result, Table
from open_deep_research.core.table import Column, pointer

COLUMNS = [
    Column(name="Lit", kind="date", question="When was it first lit?"),
    Column(name="Height", kind="number", unit="m"),
    Column(name="Visitors/year", kind="number"),
    Column(name="Manned", kind="boolean"),
    Column(name="Lamp", kind="text"),
]
ROWS = [
    ["Skerry Point", "1924-05-04", 30.48, 125000, False, "A first-order Fresnel lens, turned by clockwork until 1961"],
    ["North Head", "1858-10-01", 42, 8400, True, "LED"],
    ["Île Verte", "1951-06", -2.5, None, False, "Sealed beam"],
    ["Gull Rock", "1907", None, 15300, None, "007"],
]


def citation(text, url="https://register.example/towers", title="Register of towers"):
    place = {"locator": "p. 2", "source_id": "a1", "start": 0, "end": len(text)}
    return Citation(url=url, title=title, quote=text, retrieved_at="2026-03-01T10:00:00+00:00", **place)


def table(rows=ROWS, columns=COLUMNS):
    """The second row's second column is disputed."""
    data = [dict(zip(["name", *(column.name for column in columns)], row, strict=True)) for row in rows]
    fields, citations = {}, []
    for at, row in enumerate(data):
        for index, (key, value) in enumerate(list(row.items())[1:]):
            evidence = FieldEvidence(status="unknown", reason="The register does not say.")
            if value is not None:
                citations.append(citation(f"For {row['name']}, the register gives {key} as {value}."))
                evidence = FieldEvidence(status="supported", citations=[len(citations)])
            if (at, index) == (1, 1):
                evidence.status, evidence.reason = "disputed", "That is the height of the cliff."
            fields[pointer(at, key)] = evidence
    about = {"question": "Lighthouses", "answer": "a table", "explanation": "Most cells have a value."}
    shape = Table(title="Lighthouses", columns=columns)
    return Result(status="answered", data=data, fields=fields, citations=citations, table=shape, **about)


def typed(data, unknown=()):
    """`unknown` are the pointers of values that are missing from the data."""

    def places(value, place):
        if not value or not isinstance(value, dict | list):
            return {place: value}
        members = value.items() if isinstance(value, dict) else enumerate(value)
        return {at: leaf for key, member in members for at, leaf in places(member, place + pointer(key)).items()}

    known, missing = FieldEvidence(status="supported", citations=[1]), FieldEvidence(status="unknown", reason="Unsaid.")
    fields = {at: missing if value in (None, []) else known for at, value in places(data, "").items()}
    fields |= dict.fromkeys(unknown, missing)
    cited = [citation("The bridge opened in 1990.")]
    return Result(status="answered", question="The bridge", answer="{}", data=data, fields=fields, citations=cited)
