"""Read the chapters of an EPUB book, in reading order."""

from open_deep_research.core.errors import DocumentError
from open_deep_research.core.evidence import Document
from open_deep_research.documents.charset import decode
from open_deep_research.documents.html.embedded import to_markdown
from open_deep_research.documents.outline import Outline
from open_deep_research.documents.payload import Payload
from open_deep_research.documents.xml_tree import attribute, text_of

_ENCRYPTION = "META-INF/encryption.xml"
_FIELDS = {
    "title": "Title",
    "creator": "Author",
    "publisher": "Publisher",
    "date": "Date",
    "description": "Description",
}


def read_epub(payload: Payload) -> Document:
    package = payload.package
    root = attribute(package.tree("META-INF/container.xml"), ".//rootfile", "full-path")
    book = package.tree(root)
    files = {item.get("id"): package.resolve(root, item.get("href", "")) for item in book.iter("item")}
    chapters = dict.fromkeys(files.get(item.get("idref"), "") for item in book.iter("itemref"))
    # Fonts are often obfuscated in books whose text is not.
    locked = package.tree(_ENCRYPTION).iter("CipherReference") if _ENCRYPTION in package else ()
    if any(package.resolve("", item.get("URI", "")) in chapters for item in locked):
        raise DocumentError("it is an EPUB book that is encrypted (DRM)")

    outline, texts = Outline(), []
    for chapter in chapters:
        try:
            texts.append(to_markdown(decode(package.read(chapter))))
        except DocumentError as error:
            outline.notes.append(f"The chapter {chapter} was not read: {error}.")
    if any(texts):
        facts = {label: "; ".join(filter(None, map(text_of, book.iter(tag)))) for tag, label in _FIELDS.items()}
        facts["Description"] = to_markdown(facts["Description"])
        outline.add("\n".join(f"{label}: {fact}" for label, fact in facts.items() if fact))
    for text in texts:
        outline.add(text)
    return outline.document(text_of(book.find(".//title")))
