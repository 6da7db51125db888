"""Mail and saved pages, in the wrappings that different programs give them."""

from base64 import encodebytes

import pytest

from open_deep_research import MarkdownConverter

WORDS = "The café is shut until 9 March."
BODIES = {
    "base64": encodebytes(WORDS.encode()).decode(),
    "Quoted-Printable ": "The caf=C3=A9 is sh=\nut until 9 March.\n",
}
FLAGS = '<?xml version="1.0"?>\n<!DOCTYPE plist PUBLIC "x" "y">\n<plist version="1.0"><dict/></plist>\n'
ENVELOPE = "From office@harbour.example Mon Mar  3 10:00:00 2025\n"
SENDER = "From: office@harbour.example\nSubject: Closure\n"


def read(text, name="file.txt"):
    return MarkdownConverter().convert_bytes(text.encode(), name=name)


def part(kind, body, *headers):
    return "\n".join(["--B", f"Content-Type: {kind}", *headers, "", body, ""])


def multipart(kind, *parts):
    return f'MIME-Version: 1.0\nContent-Type: multipart/{kind}; boundary="B"\n\n{"".join(parts)}--B--\n'


WRAPPINGS = {
    "bare": lambda mail: mail,
    "blank lines first": lambda mail: f"\n\n{mail}",
    "apple": lambda mail: f"{len(mail)}     \n{mail}{FLAGS}",
    "mbox": lambda mail: f"{ENVELOPE}{mail}\n{ENVELOPE}From: a@b.example\nSubject: Thanks\n\nNoted.\n",
    "mbox without dates": lambda mail: f"From -\n{mail}\nFrom -\n{SENDER}\nNoted.\n",
    "no sender": lambda mail: mail.removeprefix(SENDER),
    "attached": lambda mail: SENDER + multipart("mixed", part("message/rfc822", mail)),
    "attached in base64": lambda mail: (
        SENDER
        + multipart(
            "mixed", part("message/rfc822", encodebytes(mail.encode()).decode(), "Content-Transfer-Encoding: base64")
        )
    ),
}


@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
@pytest.mark.parametrize("encoding", BODIES)
@pytest.mark.parametrize("wrapping", WRAPPINGS)
def test_a_mail_is_decoded_in_any_wrapping(wrapping, encoding, line_end):
    mail = (
        f"{SENDER}Content-Type: text/plain; charset=utf-8\nContent-Transfer-Encoding: {encoding}\n\n{BODIES[encoding]}"
    )
    text = read(WRAPPINGS[wrapping](mail).replace("\n", line_end)).text_content
    assert WORDS in text
    assert "plist" not in text
    assert "Content-" not in text


def test_flowed_lines_and_quoted_envelopes_read_as_written():
    mail = f"{ENVELOPE}{SENDER}Content-Type: text/plain; format=flowed; delsp=yes\n\n>From May it costs 1,2 \n00.\n"
    assert read(mail).text_content.endswith("\n\nFrom May it costs 1,200.")


@pytest.mark.parametrize("opening", ["From: <Saved by Blink>\nSubject: Fees\n", ""])
def test_a_saved_page_is_read_as_a_page(opening):
    page = (
        '<title>Fees</title><nav><a href="/">Home</a></nav><p>Pay <span class=was>120</span> 95 <a href="a">here</a>.'
    )
    saved = multipart(
        "related",
        part("text/html", page, "Content-Location: https://harbour.example/fees/"),
        part("text/css; name=site.css", ".was { text-decoration: line-through }"),
        part("application/octet-stream", "var margin = 1;", "Content-Location: https://harbour.example/a.js"),
        part("text/xml", "<xml><o:File/></xml>", "Content-Location: file:///C:/filelist.xml"),
    )
    document = read(opening + saved)
    assert document.text_content == "Pay ~~120~~ 95 [here](https://harbour.example/fees/a)."
    assert document.title == "Fees"


def test_a_saved_page_keeps_its_frames():
    frame = part("text/html", "<p>High water at 07:30.", "Content-Location: https://harbour.example/tides.html")
    text = read(multipart("related", part("text/html", "<p>Tides"), frame)).text_content
    assert text == "Tides\n\n## File: tides.html\n\nHigh water at 07:30."


def test_a_mail_loses_its_own_style_sheet_but_not_an_attached_one():
    attached = part("text/css", "a { top: 0 }", "Content-Disposition: attachment; filename=new.css")
    parts = part("text/html", "<p>See this."), part("text/css", "p { margin: 0 }"), attached
    text = read(f"{SENDER}To: crew@harbour.example\n{multipart('related', *parts)}").text_content
    assert "margin" not in text
    assert "a { top: 0 }" in text


@pytest.mark.parametrize(
    ("sender", "sent", "card"),
    [
        ('"Berg, Ana" <ana@harbour.example>', "Mon, 3 Mar 2025 23:30:00 -0800", ("Berg, Ana", "2025-03-03")),
        ("=?utf-8?q?Zo=C3=AB?= <z@harbour.example>", "2025-03-04 10:00 UTC", ("Zoë", "2025-03-04")),
        ("<office@harbour.example>", "soon", ("office@harbour.example", "")),
    ],
)
def test_the_sender_and_the_day_are_on_the_card(sender, sent, card):
    mail = read(f"From: {sender}\nDate: {sent}\nSubject: Closure\n\nSigned on 9 May 1999.", "a.eml")
    assert (mail.author, mail.date) == card
