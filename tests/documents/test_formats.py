"""Office files, books, mail, notebooks, feeds, JSON, XML and archives."""

import bz2
import gzip
import io
import json
import lzma
import random
import re
import struct
import zipfile
from email.message import EmailMessage

import pytest
from PIL import Image

from open_deep_research import MarkdownConverter
from open_deep_research.core.errors import DocumentError
from open_deep_research.core.evidence import Source
from open_deep_research.documents import converter
from open_deep_research.documents.backends import MediaBackends
from open_deep_research.documents.limits import Allowance
from tests.support.files import mutate, ole, part, relations, tarred, word_parts, zipped

convert = MarkdownConverter().convert_bytes


def read(data, **hints):
    return convert(data.encode() if isinstance(data, str) else data, **hints).text_content


def locate(document, words):
    return Source("", document).locate(document.text_content.index(words))


def run(text, properties=""):
    return f'<w:r><w:rPr>{properties}</w:rPr><w:t xml:space="preserve">{text}</w:t></w:r>'


def para(*runs, properties=""):
    return f"<w:p><w:pPr>{properties}</w:pPr>{''.join(r if r[0] == '<' else run(r) for r in runs)}</w:p>"


def item(text, list_id, level=0):
    return para(text, properties=f'<w:numPr><w:ilvl w:val="{level}"/><w:numId w:val="{list_id}"/></w:numPr>')


def cell(text, properties=""):
    return f"<w:tc><w:tcPr>{properties}</w:tcPr>{para(text) if text else '<w:p/>'}</w:tc>"


def table(*rows):
    return f"<w:tbl>{''.join(f'<w:tr>{row}</w:tr>' for row in rows)}</w:tbl>"


def field(stage):
    return f'<w:r><w:fldChar w:fldCharType="{stage}"/></w:r>'


RAISED = '<w:vertAlign w:val="superscript"/>'
BOX = f"<w:txbxContent>{para('Boxed')}</w:txbxContent>"
WORD_CASES = [
    (para("Tides", properties='<w:pStyle w:val="Kop"/>'), "## Tides"),
    (para("10", run("3", RAISED), " and H", run("2", '<w:vertAlign w:val="subscript"/>'), "O"), "10^3 and H2O"),
    (para("1,234", run("5", RAISED), "6"), "1,234^(5)6"),
    (para(run("old", "<w:strike/>"), run(" kept", '<w:strike w:val="0"/>')), "~~old~~ kept"),
    (para(run("bo", "<w:b/>"), run("ld ", "<w:b/>"), run("key", "<w:vanish/>")), "**bold** [hidden: key]"),
    (para("<w:r><w:t>R&amp;D</w:t><w:tab/><w:t>7</w:t><w:br/><w:t>next</w:t></w:r>"), "R&D 7\nnext"),
    (para(f'<w:hyperlink r:id="hyperlink">{run("see")}</w:hyperlink>'), "[see](https://example.org/a?b=1&c=2)"),
    (
        para(field("begin"), '<w:r><w:instrText>HYPERLINK "https://a.org"</w:instrText></w:r>', "it", field("end")),
        "[it](https://a.org)",
    ),
    (para('<w:r><w:t>5 </w:t><w:sym w:font="Symbol" w:char="F06D"/><w:t>g</w:t></w:r>'), "5 μg"),
    (
        para(
            '<w:r><w:fldChar w:fldCharType="begin"><w:ffData><w:checkBox><w:default w:val="0"/><w:checked/>'
            "</w:checkBox></w:ffData></w:fldChar></w:r>",
            field("end"),
            " Yes",
        ),
        "☒ Yes",
    ),
    (
        table(
            cell("Port") + f"<w:sdt><w:sdtContent>{cell('Tide')}</w:sdtContent></w:sdt>",
            '<w:trPr><w:gridBefore w:val="1"/></w:trPr>' + cell("7"),
        ),
        "| Port | Tide |\n|---|---|\n|  | 7 |",
    ),
    (para('<w:r><wp:docPr id="1" descr="A buoy"/></w:r>'), "[Picture: A buoy]"),
    (
        para("Before ", f"<w:r><mc:Choice>{BOX}</mc:Choice><mc:Fallback>{BOX}</mc:Fallback></w:r>", "after"),
        "Before after\n\nBoxed",
    ),
    (
        para(
            "<m:oMath><m:f><m:num><m:r><m:t>1</m:t></m:r></m:num><m:den><m:r><m:t>2</m:t></m:r></m:den></m:f></m:oMath>"
        ),
        r"$\frac{1}{2}$",
    ),
    (
        item("a", 1) + item("b", 1, 1) + item("c", 1) + item("d", 1, 1) + item("e", 2) + item("f", 3),
        "1. a\n  1(i) b\n2. c\n  2(i) d\n7. e\n- f",
    ),
    (
        table(
            cell("Port", '<w:vMerge w:val="restart"/>') + cell("Tide", '<w:gridSpan w:val="2"/>'),
            cell("", "<w:vMerge/>") + cell("High") + cell("Low"),
            cell("Hull", '<w:vMerge w:val="restart"/>') + cell("7") + cell(""),
            cell("", "<w:vMerge/>") + cell("a|b") + cell("2"),
        ),
        "| Port | Tide / High | Tide / Low |\n|---|---|---|\n| Hull | 7 |  |\n| Hull | a\\|b | 2 |",
    ),
    (
        para(
            "Pay ",
            '<w:del w:author="Ann"><w:r><w:delText>10</w:delText></w:r></w:del>',
            f'<w:ins w:author="Ann">{run("20")}</w:ins>',
        ),
        "Pay 20\n\n## Tracked changes\n\n- Deleted by Ann after “Pay”: ~~10~~\n- Inserted by Ann after “Pay”: 20",
    ),
]
WORD_STYLES = {
    "styles": '<w:style w:type="paragraph" w:styleId="Kop"><w:name w:val="heading 2"/></w:style>',
    "numbering": '<w:abstractNum w:abstractNumId="0">'
    '<w:lvl w:ilvl="0"><w:start w:val="1"/><w:numFmt w:val="decimal"/><w:lvlText w:val="%1."/></w:lvl>'
    '<w:lvl w:ilvl="1"><w:start w:val="1"/><w:numFmt w:val="lowerRoman"/><w:lvlText w:val="%1(%2)"/></w:lvl>'
    '</w:abstractNum><w:num w:numId="1"><w:abstractNumId w:val="0"/></w:num><w:num w:numId="2">'
    '<w:abstractNumId w:val="0"/><w:lvlOverride w:ilvl="0"><w:startOverride w:val="7"/></w:lvlOverride></w:num>',
}
SPELLINGS = {
    "usual": lambda xml: xml,
    "other prefix": lambda xml: re.sub(r"\bw(?=[:=])", "ns0", xml),
    "single quotes": lambda xml: xml.replace('w:val="7"', "w:val = '7'"),
    "indented": lambda xml: xml.replace("><", ">\n  <"),
    "UTF-16": lambda xml: xml.encode("utf-16"),
}


@pytest.mark.parametrize("spelling", SPELLINGS)
@pytest.mark.parametrize(("body", "markdown"), WORD_CASES, ids=range(len(WORD_CASES)))
def test_word(body, markdown, spelling):
    parts = word_parts(body, **WORD_STYLES)
    assert read(zipped({name: SPELLINGS[spelling](xml) for name, xml in parts.items()})) == markdown


def test_word_notes_comments_and_margins():
    body = para(
        '<w:commentRangeStart w:id="0"/>',
        "Claim",
        '<w:commentRangeEnd w:id="0"/><w:r><w:footnoteReference w:id="9"/><w:endnoteReference w:id="2"/></w:r>',
    )
    parts = word_parts(
        body,
        footnotes=f'<w:footnote w:type="separator" w:id="0"><w:p/></w:footnote>'
        f'<w:footnote w:id="9">{para("Foot")}</w:footnote>',
        endnotes=f'<w:endnote w:id="2">{para("End")}</w:endnote>',
        comments=f'<w:comment w:id="0" w:author="Ann">{para("Sure?")}</w:comment>',
        header1=para("Draft"),
        header2=para("Draft"),
        footer=para("Secret ", f'<w:fldSimple w:instr=" PAGE ">{run("4")}</w:fldSimple>'),
    )
    assert read(zipped(parts)) == (
        "Claim[^1][^e1]\n\n## Notes\n\n[^1]: Foot\n[^e1]: End\n\n## Comments\n\n- Comment by Ann on “Claim”: Sure?"
        "\n\n## Headers and footers\n\nHeader: Draft\nFooter: Secret"
    )


def test_a_file_that_python_docx_wrote():
    import docx

    document = docx.Document()
    document.add_heading("Tides", 1)
    for step in ("Wait", "Sail"):
        document.add_paragraph(step, style="List Number")
    grid = document.add_table(2, 2)
    grid.cell(0, 0).merge(grid.cell(1, 0)).text = "Hull"
    grid.cell(0, 1).text, grid.cell(1, 1).text = "1", "2"
    document.save(buffer := io.BytesIO())
    assert read(buffer.getvalue()) == "# Tides\n\n1. Wait\n2. Sail\n\n| Hull | 1 |\n|---|---|\n| Hull | 2 |"


def shape(text, role="", more=""):
    placeholder = f'<p:ph type="{role}"/>' if role else ""
    return (
        f"<p:sp><p:nvSpPr><p:nvPr>{placeholder}</p:nvPr></p:nvSpPr>"
        f"<p:txBody><a:p><a:r><a:t>{text}</a:t></a:r>{more}</a:p></p:txBody></p:sp>"
    )


def slide(shapes, root="p:sld", attributes=""):
    return part(root, f"<p:cSld><p:spTree>{shapes}</p:spTree></p:cSld>", attributes)


def frame(content):
    return f"<p:graphicFrame><a:graphic><a:graphicData>{content}</a:graphicData></a:graphic></p:graphicFrame>"


def slide_cell(text, attributes=""):
    return f"<a:tc {attributes}><a:txBody><a:p><a:r><a:t>{text}</a:t></a:r></a:p></a:txBody></a:tc>"


SLIDE_ROWS = (
    slide_cell("Hull", 'rowSpan="2"')
    + slide_cell("1")
    + "</a:tr><a:tr>"
    + slide_cell("", 'vMerge="1"')
    + slide_cell("2")
)
SLIDES = {
    "ppt/presentation.xml": part(
        "p:presentation", '<p:sldIdLst><p:sldId id="1" r:id="slide2"/><p:sldId id="2" r:id="slide1"/></p:sldIdLst>'
    ),
    "ppt/_rels/presentation.xml.rels": relations(slide1="a.xml", slide2="/ppt/b.xml", commentAuthors="who.xml"),
    "ppt/who.xml": part("p:cmAuthorLst", '<p:cmAuthor id="0" name="Ann"/>'),
    "ppt/b.xml": slide(
        f"""<p:grpSp>{shape("10", "body", '<a:r><a:rPr baseline="30000"/><a:t>3</a:t></a:r>')}</p:grpSp>"""
        + shape("Tides", "title")
        + shape("1", "sldNum")
        + frame('<c:chart r:id="chart"/>')
    ),
    "ppt/_rels/b.xml.rels": relations(chart="chart.xml", notesSlide="notes.xml", comments="said.xml"),
    "ppt/chart.xml": part(
        "c:chartSpace",
        "<c:chart><c:plotArea><c:barChart><c:ser><c:tx><c:v>Height</c:v></c:tx>"
        '<c:cat><c:pt idx="0"><c:v>May</c:v></c:pt><c:pt idx="1"><c:v>June</c:v></c:pt></c:cat>'
        '<c:val><c:pt idx="1"><c:v>4.5</c:v></c:pt></c:val></c:ser></c:barChart></c:plotArea></c:chart>',
    ),
    "ppt/notes.xml": slide(shape("Speak up", "body"), "p:notes"),
    "ppt/said.xml": part("p:cmLst", '<p:cm authorId="0"><p:text>Sure?</p:text></p:cm>'),
    "ppt/a.xml": slide(frame(f"<a:tbl><a:tr>{SLIDE_ROWS}</a:tr></a:tbl>"), attributes='show="0"'),
}


def test_slides():
    document = convert(zipped(SLIDES))
    assert document.text_content == (
        "[slide 1]\n\n# Tides\n\n- 10^3\n\nChart (bar)\n\n| Category | Height |\n|---|---|\n| May |  |\n| June | 4.5 |"
        "\n\nNotes: Speak up\n\nComment by Ann: Sure?\n\n[slide 2, hidden]\n\n| Hull | 1 |\n|---|---|\n| Hull | 2 |"
    )
    assert (document.title, locate(document, "Sure?"), locate(document, "Hull")) == ("Tides", "slide 1", "slide 2")


def test_a_damaged_slide_costs_only_itself():
    document = convert(zipped(SLIDES | {"ppt/b.xml": "<p:sld"}))
    assert locate(document, "Hull") == "slide 2"
    assert document.notes[0].startswith("Slide 1 was not read")


def opendocument(kind, body):
    return {
        "mimetype": f"application/vnd.oasis.opendocument.{kind}",
        "content.xml": '<o:document-content xmlns:o="o" xmlns:t="t"><t:style t:name="up">'
        f'<t:text-properties t:text-position="super 58%"/></t:style><o:body><o:{kind}>{body}</o:{kind}></o:body>'
        "</o:document-content>",
    }


ODT = opendocument(
    "text",
    '<t:h t:outline-level="2">Tides</t:h><t:p>10<t:span t:style-name="up">3</t:span><t:s/>m<t:note>'
    "<t:note-citation>1</t:note-citation><t:note-body><t:p>Foot</t:p></t:note-body></t:note></t:p>"
    "<t:list><t:list-item><t:p>Wait</t:p></t:list-item></t:list><t:table><t:table-row>"
    '<t:table-cell t:number-columns-repeated="2"><t:p>7</t:p></t:table-cell></t:table-row></t:table>',
)


def test_opendocument():
    assert read(zipped(ODT)) == "## Tides\n\n10^3 m[^1]\n\n- Wait\n\n| 7 | 7 |\n|---|---|\n\n[^1]: Foot"
    page = '<t:page><t:frame t:class="title"><t:p>Tides</t:p></t:frame><t:notes><t:p>Say</t:p></t:notes></t:page>'
    assert read(zipped(opendocument("presentation", page))) == "[slide 1]\n\n# Tides\n\nNotes: Say"


def test_an_opendocument_list_starts_where_its_style_says_and_can_be_continued():
    style = (
        '<t:list-style t:name="n"><t:list-level-style-number t:level="1" t:num-format="1" t:start-value="7"/>'
        "</t:list-style>"
    )
    item = "<t:list-item><t:p>Wait</t:p></t:list-item>"
    body = (
        f'{style}<t:list t:style-name="n">{item * 2}</t:list><t:p>Then</t:p>'
        f'<t:list t:style-name="n" t:continue-numbering="true">{item}</t:list>'
    )
    assert read(zipped(opendocument("text", body))) == "7. Wait\n8. Wait\n\nThen\n\n9. Wait"


BOOK = {
    "META-INF/container.xml": '<container><rootfile full-path="b/book.opf"/></container>',
    "b/book.opf": '<package><title>Sea</title><item id="a" href="a.html"/><item id="z" href="z%20z.html"/>'
    '<itemref idref="z"/><itemref idref="a"/></package>',
    "b/a.html": '<h1>Two</h1><p><img src="x.png" alt="A buoy"> <a href="z z.html">back</a>',
    "b/z z.html": '<?xml version="1.0"?><html><head><title/></head><body><h1 id="x">One</h1></body></html>',
}


def test_a_book_in_reading_order():
    assert read(zipped(BOOK)) == "Title: Sea\n\n# One\n\n# Two\n\nA buoy back"


def mail():
    inner, message = EmailMessage(), EmailMessage()
    inner["Subject"] = "Earlier"
    inner.set_content("Old words")
    message["From"], message["Subject"] = "Zoë <zoe@example.org>", "Marées"
    message.set_content("Plain")
    message.add_alternative("<p>Crème 2<sup>64</sup>", subtype="html", charset="latin-1")
    message.add_attachment(zipped(SLIDES), maintype="application", subtype="octet-stream", filename="été.pptx")
    message.add_attachment(inner)
    for number, piece in enumerate(message.walk()):
        if piece.get_content_maintype() == "multipart":
            piece.set_boundary(f"boundary{number}")
    return message.as_bytes()


@pytest.mark.parametrize("line_end", [b"\n", b"\r\n"])
def test_mail(line_end):
    document = convert(mail().replace(b"\n", line_end))
    assert document.text_content.startswith(
        "From: Zoë <zoe@example.org>\nSubject: Marées\nAttachments: été.pptx, attached message\n\nCrème 2^64\n\n##"
    )
    assert locate(document, "Hull") == "été.pptx, slide 2"
    assert locate(document, "Old words") == "attached message, message"


def test_a_mailbox_and_raw_headers():
    message = "From a@example.org Mon Jan  1 10:00:00 2024\nFrom: Zoë <a@example.org>\nMessage-ID: <1>\n\n{}\n\n"
    document = convert((message.format("One") + message.format("Two")).encode())
    assert "From: Zoë" in document.text_content
    assert locate(document, "Two").startswith("message 2")


def wide(text):
    return text.encode("utf-16-le")


OUTLOOK = ole(
    {
        "__properties_version1.0": bytes(32) + struct.pack("<HH4xQHH4xQ", 3, 0x3FFD, 1251, 64, 0x39, 116444736 * 10**9),
        "__substg1.0_0037001F": wide("Marées"),
        "__substg1.0_1000001E": "Привет".encode("cp1251"),
        "__recip_version1.0_#00000000/__substg1.0_3003001F": wide("bo@example.org"),
        "__attach_version1.0_#00000000/__substg1.0_3707001F": wide("a.txt"),
        "__attach_version1.0_#00000000/__substg1.0_37010102": b"Attached",
        "__attach_version1.0_#00000001/__substg1.0_3701000D/__substg1.0_1000001F": wide("Old words"),
    }
)


def test_outlook():
    assert read(OUTLOOK) == (
        "To: bo@example.org\nDate: 1970-01-01 00:00 UTC\nSubject: Marées\nAttachments: a.txt\n\nПривет"
        "\n\n## Attached message\n\nOld words\n\n## File: a.txt\n\nAttached"
    )


OUTPUTS = [{"text": ["1%\r", "\x1b[1mdone\n"]}, {"data": {"image/png": "iVBOR"}}, {"ename": "KeyError", "evalue": "x"}]
NOTEBOOK = json.dumps(
    {
        "cells": [
            {"cell_type": "markdown", "source": ["# Tides"]},
            {"cell_type": "code", "source": "go()", "outputs": OUTPUTS},
        ],
        "metadata": {"language_info": {"name": "python"}},
        "nbformat": 4,
    }
)
RSS = (
    '<rss xmlns:c="c"><channel><title>News</title><item><title>High &amp; low</title><link>https://a.org/1</link>'
    "<description>Tide…</description><c:encoded><![CDATA[<p>Tide of 10<sup>3</sup></p>]]></c:encoded>"
    "</item></channel></rss>"
)
ATOM = (
    '<feed xmlns="a"><title>News</title><entry><title>High &amp; low</title><link href="https://a.org/1"/>'
    '<content type="xhtml"><div xmlns="x">Tide of 10<sup>3</sup></div></content></entry></feed>'
)


def test_notebook():
    document = convert(NOTEBOOK.encode())
    assert document.text_content == (
        "# Tides\n\n```python\ngo()\n```\n\n```output\ndone\n```\n\n[Picture]\n\n```error\nKeyError: x\n```"
    )
    assert (document.title, locate(document, "done")) == ("Tides", "cell 2")


@pytest.mark.parametrize("feed", [RSS, ATOM])
def test_feeds(feed):
    assert read(feed, content_type="text/html") == "# News\n\n## High & low\n\nLink: https://a.org/1\n\nTide of 10^3"


def test_json_keeps_its_numbers_and_loses_its_escapes():
    written = r'{"n":[1.10,1E400,-0,12345678901234567890123],"n":"caf\u00e9 \ud83c\udf0a \\u00e9"}'
    assert read(written) == r'{"n": [1.10, 1E400, -0, 12345678901234567890123], "n": "café 🌊 \\u00e9"}'
    assert read('{"a":1}\n{"a":2}\n') == '{"a": 1}\n{"a": 2}'
    assert "not valid JSON" in convert(b'{"a": [1, 2', name="a.json").notes[0]
    assert read("[1] A reference\n") == "[1] A reference\n"


@pytest.mark.parametrize("seed", range(20))
def test_json_reads_the_same_however_it_was_saved(seed):
    rng = random.Random(seed)

    def value(depth):
        if depth and rng.random() < 0.7:
            items = [value(depth - 1) for _ in range(rng.randrange(12))]
            return items if rng.random() < 0.5 else {f"é{index}": item for index, item in enumerate(items)}
        return rng.choice([None, True, False, rng.random(), rng.randrange(99), 'a"\\\n東'])

    data = {"root": value(3)}
    text = read(json.dumps(data, separators=(",", ":")))
    assert json.loads(text) == data
    assert read(json.dumps(data, indent=4, ensure_ascii=False).encode("utf-16")) == text
    assert max(map(len, text.splitlines())) < 200


def test_xml_gains_lines_and_letters_but_expands_no_entity():
    assert read('<?xml version="1.0"?><a>' + "<b>caf&#233; &lt;</b>" * 99 + "</a>").count("\n<b>café &lt;</b>") == 98
    entity = '<?xml version="1.0"?><!DOCTYPE rss [<!ENTITY e "boom">]>'
    assert "&e;" in read(entity + RSS.replace("News", "&e;"))


MEMBERS = {"../deck.pptx": zipped(SLIDES), "bad.bin": b"\0\1\2" * 9, "a.md": b"# Neap\n\nLow", "__MACOSX/._a": b"x"}
ARCHIVES = {
    "zip": zipped(MEMBERS),
    "stored": zipped(MEMBERS | {"../deck.pptx": zipped(SLIDES, zipfile.ZIP_STORED)}, zipfile.ZIP_STORED),
    "zip of bzip2": zipped(MEMBERS, zipfile.ZIP_BZIP2),
    "zip of lzma": zipped(MEMBERS, zipfile.ZIP_LZMA),
    "tar": tarred(MEMBERS),
    "tgz": gzip.compress(tarred(MEMBERS), mtime=0),
    "bz2": bz2.compress(tarred(MEMBERS)),
    "xz": lzma.compress(tarred(MEMBERS)),
}


@pytest.mark.parametrize("kind", ARCHIVES)
def test_members_keep_their_locators_and_a_bad_one_costs_only_itself(kind):
    document = convert(ARCHIVES[kind])
    assert [locate(document, words) for words in ("Hull", "Low", "unknown format")] == [
        "../deck.pptx, slide 2",
        "a.md, § Neap",
        "bad.bin",
    ]
    assert "bad.bin" in document.notes[0]
    assert "MACOSX" not in document.text_content


def test_pictures_are_read_only_if_there_is_nothing_else():
    Image.new("RGB", (80, 80)).save(buffer := io.BytesIO(), "PNG")
    picture, seeing = buffer.getvalue(), MarkdownConverter(senses=MediaBackends(ocr=lambda _: "Seen"))
    listed = seeing.convert_bytes(zipped({"a.png": picture, "b.txt": "Words"})).text_content
    assert f"{len(picture)} bytes; not read" in listed
    assert "Seen" not in listed
    assert "Seen" in seeing.convert_bytes(zipped({"a.png": picture})).text_content


@pytest.mark.parametrize(
    ("limit", "cause"), [({"members": 5}, "files in all"), ({"unpacked_bytes": 4500}, "bytes in all")]
)
def test_nested_containers_share_their_limits(monkeypatch, limit, cause):
    monkeypatch.setattr(converter, "Allowance", lambda **_: Allowance(**limit))
    inner = zipped({"a.txt": "word " * 200, "b.txt": "word " * 200})
    document = convert(zipped({"1.zip": inner, "2.zip": inner, "3.zip": inner}))
    assert "1.zip, b.txt" in [mark.locator for mark in document.marks]
    assert document.text_content.count("word") <= 800
    assert cause in document.notes[-1]


def locked(data):
    at = data.index(b"PK\x01\x02") + 8
    return data[:at] + b"\x01" + data[at + 1 :]


def claiming(data, size):
    at = data.index(b"PK\x01\x02") + 24
    return data[:at] + struct.pack("<I", size) + data[at + 4 :]


DRM = {"META-INF/encryption.xml": '<e><CipherReference URI="b/a.html"/></e>'}


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (zipped(SLIDES)[:-200], "truncated"),
        (locked(zipped({"a.txt": "x"})), "encrypted"),
        (claiming(zipped({"a.txt": "x"}), 900_000_000), "bomb"),
        (claiming(zipped({"a.txt": "x" * 99_999}, zipfile.ZIP_BZIP2), 5), "damaged"),
        (zipped({}), "no readable file"),
        (gzip.compress(b"x" * 2_000_000), "too large unpacked"),
        (ARCHIVES["tgz"][:-99], "truncated"),
        (zipped(BOOK | DRM), "DRM"),
        (zipped(word_parts("<w:p/>")), "empty"),
        (ole({"EncryptedPackage": b"x"}), "password"),
        (ole({"WordDocument": b"x", "ObjectPool/1/Workbook": b"x"}), r"damaged Word file"),
        (OUTLOOK[:64] + b"\xff\xff\xff\x7f" + OUTLOOK[68:], "damaged Office or Outlook"),
        (ole({"PowerPoint Document": b"x"}), "damaged PowerPoint file"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_refusal_names_its_cause(data, cause):
    with pytest.raises(DocumentError, match=cause):
        MarkdownConverter(max_bytes=1_000_000).convert_bytes(data)


def test_a_truncated_tar_gives_what_it_has_and_says_so():
    document = convert(tarred({"a.txt": b"Kept", "b.txt": b"Lost"})[:1100])
    assert "Kept" in document.text_content
    assert "truncated" in document.notes[0]


SAMPLES = {
    "docx": word_parts("".join(body for body, _ in WORD_CASES), **WORD_STYLES),
    "pptx": SLIDES,
    "odt": ODT,
    "epub": BOOK,
    "eml": mail(),
    "msg": OUTLOOK,
    "ipynb": NOTEBOOK.encode(),
    "rss": RSS.encode(),
    "atom": ATOM.encode(),
    "json": json.dumps(OUTPUTS).encode(),
    "xml": b'<?xml version="1.0"?><a><b>caf&#233;</b></a>',
    **ARCHIVES,
}


@pytest.mark.parametrize("kind", SAMPLES)
def test_a_mutated_file_gives_text_or_one_error(kind):
    rng, sample = random.Random(kind), SAMPLES[kind]
    for _ in range(80):
        if isinstance(sample, bytes):
            data = mutate(sample, rng)
        elif rng.random() < 0.2:
            data = mutate(zipped(sample), rng)
        else:
            # A checksum would catch a change to the zip before the reader saw it.
            name = rng.choice(list(sample))
            data = zipped(sample | {name: mutate(sample[name].encode(), rng)})
        try:
            document = convert(data)
        except DocumentError as error:
            assert len(str(error).splitlines()) == 1
        else:
            offsets = [mark.offset for mark in document.marks]
            assert document.text_content.strip().encode()
            assert offsets == sorted(offsets)
            assert max(offsets, default=0) <= len(document.text_content)
