"""Bytes to text, trusting the bytes before any label."""

import codecs
import re

from open_deep_research.documents.alphabets import latin_code_pages

_SAMPLE_BYTES = 64 * 1024
# UTF-32 first: its little-endian mark begins with UTF-16's.
_BYTE_ORDER_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)
# Servers and editors name a character set and write its Windows superset.
_SUPERSETS = {
    "iso8859-1": "cp1252",
    "iso8859-9": "cp1254",
    "iso8859-11": "cp874",
    "tis-620": "cp874",
    "shift_jis": "cp932",
    "gb2312": "gb18030",
    "gbk": "gb18030",
    "euc_kr": "cp949",
    "big5": "cp950",
}
_ALIASES = {"windows-874": "cp874", "windows-31j": "cp932", "windows-949": "cp949", "iso-8859-8-i": "iso8859-8"}
_LEGACY_CODEC = re.compile(r"cp\d+|iso8859-\d+|koi8-.|mac-\w+|euc_\w+|shift_jis\w+|big5hkscs|gb18030")
_LIKELY_CODECS = "cp1252 cp1250 cp1251 cp932 gb18030 cp949 cp950 euc_jp koi8_r cp1253 cp1254 cp1255 cp1256 cp1257 cp874"
_CHARSET_PARAMETER = re.compile(r"""charset\s*=\s*["']?([\w.:-]+)""", re.IGNORECASE)
_OWN_LABEL = re.compile(
    rb"""(?:<meta\s[^<>]{0,200}?charset|\A<\?xml\s[^<>]{0,80}?encoding|\A(?:#.*\n)?#.{0,40}coding)\s*[=:]\s*["']?([\w.:-]+)""",
    re.IGNORECASE,
)
_CONTROL_BYTES = bytes([*range(8), *range(14, 27), *range(28, 32)])
_ASCII_BYTES = bytes(range(128))
_SURROGATE = re.compile("[\ud800-\udfff]")
_ESCAPED_BYTE = re.compile("[\udc80-\udcff]")
# What Western text does not do: three accented letters in a row, or a symbol inside a word.
_NOT_WESTERN = re.compile(r"[À-ÿ]{3}|[^\W\d][¡-¬¯-³¶¸¹¼-¿×÷ƒ†‡ˆ‰˜][^\W\d]|[a-z][À-Þ]|\ufffd")


def decode(data: bytes, declared: str = "") -> str:
    """The text of `data`, with `\\n` for every line end. `declared` is a character set or a whole Content-Type."""
    text = _decode(data, declared).lstrip("\ufeff")
    return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text


def looks_like_text(data: bytes) -> bool:
    sample = data[:_SAMPLE_BYTES]
    if codec := _wide_codec(sample):
        text = sample.decode(codec, "replace")
        if text.count("\ufffd") > 1 + len(text) // 200:
            return False
        sample = text.encode()
    # Padding, or a stray control character in a log, does not make a file binary.
    sample = sample.rstrip(b"\0") or sample
    return len(sample) - len(sample.translate(None, _CONTROL_BYTES)) <= len(sample) // 50 + (len(sample) > 12)


def without_surrogates(text: str) -> str:
    """Text that can be encoded, at the same offsets: each surrogate becomes U+FFFD."""
    try:
        text.encode()
    except UnicodeEncodeError:
        return _SURROGATE.sub("\ufffd", text)
    return text


def _decode(data: bytes, declared: str) -> str:
    if codec := _wide_codec(data, declared):
        return data.decode(codec, "replace")
    data = data.removeprefix(codecs.BOM_UTF8)
    if data.isascii() and (b"\x1b$B" in data or b"\x1b$@" in data):
        return data.decode("iso2022_jp_ext", "replace")
    if (text := _as_utf8(data)) is not None:
        return text
    own = _OWN_LABEL.search(data[:_SAMPLE_BYTES])
    labelled = [codec for label in (declared, own[1].decode() if own else "") if (codec := _legacy_codec(label))]
    # Latin-1 is what a server says when nobody told it, so any other label outranks it.
    for codec in sorted(labelled, key="cp1252".__eq__):
        text = data.decode(codec, "replace")
        if text.count("\ufffd") <= _count_high(data) // 50 and (codec != "cp1252" or _is_western(text)):
            return text
    return data.decode(_guess(data), "replace")


def _wide_codec(data: bytes, declared: str = "") -> str:
    """UTF-16 or UTF-32, known by its mark or by zeros in every other byte."""
    for mark, codec in _BYTE_ORDER_MARKS:
        if data.startswith(mark):
            return codec
    sample = data[:4096]
    even, odd = sample[::2].count(0), sample[1::2].count(0)
    enough = 0 if "utf-16" in declared.lower() else max(1, len(sample) // 40)
    if max(even, odd) > max(enough, 8 * min(even, odd)):
        return "utf-16-le" if odd > even else "utf-16-be"
    return ""


def _as_utf8(data: bytes) -> str | None:
    """The text if it is UTF-8, perhaps cut short or with a few Windows-1252 bytes pasted in."""
    try:
        return data.decode()
    except UnicodeDecodeError:
        pass
    valid = data.decode(errors="ignore")
    stray = len(data) - len(valid.encode())
    if len(valid) - len(valid.encode("ascii", "ignore")) < 2 * stray:
        return None
    text = codecs.getincrementaldecoder("utf-8")("surrogateescape").decode(data)
    return _ESCAPED_BYTE.sub(lambda byte: bytes([ord(byte[0]) & 0xFF]).decode("cp1252", "replace"), text)


def _legacy_codec(label: str) -> str:
    """Python's name for a label. Unicode labels give nothing: the bytes have already refuted them."""
    parameter = _CHARSET_PARAMETER.search(label)
    name = (parameter[1] if parameter else label).strip().lower().removeprefix("x-")
    try:
        name = codecs.lookup(_ALIASES.get(name, name)).name
    except (LookupError, ValueError):
        return ""
    name = _SUPERSETS.get(name, name)
    return name if _LEGACY_CODEC.fullmatch(name) else ""


def _count_high(data: bytes) -> int:
    return len(data.translate(None, _ASCII_BYTES))


def _is_western(text: str) -> bool:
    high = len(text) - len(text.encode("ascii", "ignore"))
    return len(_NOT_WESTERN.findall(text)) <= high // 25


def _guess(data: bytes) -> str:
    # Only lines with non-ASCII bytes tell encodings apart; markup would drown them.
    sample = b"\n".join(part for part in re.split(rb"[\n<>]", data) if not part.isascii())[:_SAMPLE_BYTES]
    latin = latin_code_pages(sample)
    if len(latin) == 1:
        return latin[0]
    if not latin and _is_western(sample.decode("cp1252", "replace")):
        return "cp1252"
    from charset_normalizer import from_bytes

    if len(sample) == _SAMPLE_BYTES:
        sample = sample.rpartition(b"\n")[0] or sample
    candidates = latin or _LIKELY_CODECS.split()
    best = from_bytes(sample, cp_isolation=candidates, preemptive_behaviour=False).best()
    return best.encoding if best else candidates[0]
