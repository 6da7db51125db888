"""Decode bytes to text."""

import re

_SAMPLE_BYTES = 64 * 1024
# The bytes themselves prove these, so they outrank a declared encoding.
_SELF_EVIDENT = "ascii utf-8 utf-8-sig utf-16 utf-16-le utf-16-be utf-32 utf-32-le utf-32-be"
# What Windows, Excel, mail programs and web servers write. Rarer encodings would only add wrong guesses.
_COMMON = (
    "cp1250 cp1251 cp1252 cp1253 cp1254 cp1255 cp1256 cp1257 cp1258 cp874 cp437 cp850 cp866 mac-roman koi8-r koi8-u "
    "iso8859-2 iso8859-5 iso8859-7 iso8859-15 cp932 euc-jp iso2022-jp gb18030 big5 cp949"
)
# Below this chardet has only a few symbols to go by, and would read a price list's "£" as "Ł".
_MIN_CONFIDENCE = 0.02
# Servers and editors name an encoding and write its Windows superset.
_SUPERSETS = {
    "iso8859-1": "cp1252",
    "iso8859-9": "cp1254",
    "tis-620": "cp874",
    "shift_jis_2004": "cp932",
    "euc_kr": "cp949",
}
_CHARSET_PARAMETER = re.compile(r"""charset\s*=\s*["']?([\w.:-]+)""", re.IGNORECASE)
_CONTROLS = bytes([*range(0x08), *range(0x0E, 0x1B), *range(0x1C, 0x20)])
_UNPRINTABLE = re.compile(f"[{_CONTROLS.decode()}\ufffd]")
_SURROGATE = re.compile("[\ud800-\udfff]")


def decode(data: bytes, declared: str = "") -> str:
    """Return the text of `data`, with `\\n` for every line end and U+FFFD for bytes that cannot be decoded.

    Args:
        data: The bytes. A byte-order mark, `<meta charset>` or XML declaration in them is taken into account.
        declared: The name of an encoding, or a whole Content-Type. An unknown name is ignored.
    """
    import chardet

    named = _named_encoding(declared)
    default = named or "cp1252"
    detected = chardet.detect(
        data,
        max_bytes=len(data) + 1,
        include_encodings=f"{_SELF_EVIDENT} {named or _COMMON}".split(),
        no_match_encoding=default,
        prefer_superset=True,
        compat_names=False,
    )
    encoding = detected["encoding"] if detected["confidence"] >= _MIN_CONFIDENCE else None
    text = data.decode(encoding or default, "replace").lstrip("\ufeff")
    return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text


def looks_like_text(data: bytes) -> bool:
    """Tell text from binary data. Padding, or a stray control character in a log, does not make a file binary."""
    sample = data[:_SAMPLE_BYTES]
    if not any(byte in sample for byte in _CONTROLS):
        return True
    text = decode(sample)
    text = text.rstrip("\0") or text
    allowed = 1 + len(text) // 50 if len(text) > 12 else 0
    return len(_UNPRINTABLE.findall(text)) <= allowed


def without_surrogates(text: str) -> str:
    """Replace each surrogate with U+FFFD, so that the text can be encoded and its offsets stay the same."""
    try:
        text.encode()
    except UnicodeEncodeError:
        return _SURROGATE.sub("\ufffd", text)
    return text


def _named_encoding(declared: str) -> str:
    from chardet.registry import lookup_encoding

    parameter = _CHARSET_PARAMETER.search(declared)
    name = lookup_encoding(parameter[1] if parameter else declared.strip())
    # Mail programs declare ASCII when they were told nothing.
    if name is None or name == "ascii":
        return ""
    return _SUPERSETS.get(name, name)
