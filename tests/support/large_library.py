"""A library of 200 notes on 40 topics, whose graph has 90 entities."""

from itertools import product

from open_deep_research import Library

PEOPLE = [
    f"{first} {last}"
    for first, last in product(
        ["Ilse", "Ada", "Tomas", "Maren", "Oskar", "Brenna"],
        [
            "Varrick",
            "Quill",
            "Hallam",
            "Dunmore",
            "Eskildsen",
            "Lindqvist",
            "Prewitt",
            "Sandoval",
            "Thackeray",
            "Yorke",
        ],
    )
]
PLACES = [
    f"{name} {kind}"
    for name, kind in product(
        ["Marrow Point", "Ansel", "Gannet", "Drummoch", "Skerrow", "Tern"],
        ["Lighthouse", "Harbour", "Chapel", "Mill", "Observatory"],
    )
]


def fill_library():
    """Gives the notes, oldest first."""
    library, notes = Library(embedding_model="none"), []
    for n in range(200):
        person, place = PEOPLE[n % 60], PLACES[(n + n // 60 * (n % 3)) % 30]
        text = f"{person} {['designed', 'built', 'owns', 'founded'][n // 60]} {place}."
        source = {"url": f"https://example.org/{n}", "title": f"The register, entry {n}", "quote": text}
        fields = {"topics": [f"parish {n % 40}"], "created_at": f"2026-01-01T{n // 60:02}:{n % 60:02}"}
        notes.append(library.add(text, kind="finding", sources=[source], confidence="checked", **fields))
    return notes
