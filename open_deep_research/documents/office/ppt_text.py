"""Apply the formatting of a text in a PowerPoint 97-2003 file."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from open_deep_research.documents.office import markup
from open_deep_research.documents.office.doc_file import number
from open_deep_research.documents.office.markup import Block, Run, RunStyle, join_runs
from open_deep_research.documents.office.symbols import in_font, private_in_font

_TITLES, _BODIES, _OTHER = (0, 6), (1, 7, 8), 4
# A format is a mask, then a field for each of these bits that is set, in this order and of this size.
_BULLET, _TABS = 0xF, 0x100000
_PARAGRAPH_FIELDS = {_BULLET: 2, 0x80: 2, 0x10: 2, 0x40: 2, 0x20: 4} | dict.fromkeys(
    (0x800, 0x1000, 0x2000, 0x4000, 0x100, 0x400, 0x8000, _TABS, 0x10000, 0xE0000, 0x200000), 2
)
_LOOK, _FONT, _SYMBOL_FONT, _POSITION = 0xFFFF, 0x10000, 0x800000, 0x80000
_CHARACTER_FIELDS = {
    _LOOK: 2,
    _FONT: 2,
    0x200000: 2,
    0x400000: 2,
    _SYMBOL_FONT: 2,
    0x20000: 2,
    0x40000: 4,
    _POSITION: 2,
}


@dataclass
class Text:
    role: int = _OTHER
    characters: bytes = b""
    """In UTF-16, whose units the formats count."""
    styles: bytes = b""

    @property
    def is_title(self) -> bool:
        return self.role in _TITLES

    def blocks(self, fonts: Mapping[int, str], *, emphasise: bool = True) -> Iterator[Block]:
        length, at, covered = len(self.characters) // 2, 0, 0
        bullets: list[tuple[int, str]] = []
        """Where each stretch of paragraphs ends, and what stands before each of them."""
        while covered <= length and at < len(self.styles):
            covered, level = covered + number(self.styles, at, 4), min(number(self.styles, at + 4), 8)
            mask, fields, at = self._format(at + 6, _PARAGRAPH_FIELDS)
            has_bullet = fields[_BULLET] & 1 if mask & 1 else self.role in _BODIES
            bullets.append((covered, f"{'  ' * level}- " if has_bullet else ""))
        bullets.reverse()
        runs: list[Run] = []
        position = 0
        for look, text in [*self._runs(at, fonts), (markup.PLAIN, "\r")]:
            for index, piece in enumerate(text.split("\r")):
                if index:
                    while bullets and bullets[-1][0] <= position:
                        bullets.pop()
                    bullet = bullets[-1][1] if bullets and emphasise else ""
                    if words := join_runs(runs, emphasise=emphasise).strip():
                        yield Block(bullet + words, bool(bullet))
                    runs, position = [], position + 1
                if piece:
                    runs.append((look, piece.replace("\x0b", "\n").replace("\t", " ")))
                    position += len(piece)

    def _runs(self, at: int, fonts: Mapping[int, str]) -> Iterator[Run]:
        start = 0
        while start < len(self.characters):
            end = start + 2 * number(self.styles, at, 4) if at < len(self.styles) else len(self.characters)
            mask, fields, at = self._format(at + 4, _CHARACTER_FIELDS)
            text = self.characters[start:end].decode("utf-16-le", "replace")
            text = private_in_font(text, fonts.get(fields.get(_SYMBOL_FONT, -1), ""))
            flags, raised = fields.get(_LOOK, 0) & mask, fields.get(_POSITION, 0)
            script = "" if not raised else "_" if raised & 0x8000 else "^"
            look = RunStyle(markup.emphasis(bold=bool(flags & 1), italic=bool(flags & 2)), script, bool(flags & 0x100))
            yield look, in_font(text, fonts.get(fields.get(_FONT, -1), ""))
            start = end

    def _format(self, at: int, sizes: dict[int, int]) -> tuple[int, dict[int, int], int]:
        """Return the mask and the fields of a format, and where it ends."""
        mask, fields, at = number(self.styles, at, 4), {}, at + 4
        for bits, size in sizes.items():
            if mask & bits:
                fields[bits] = number(self.styles, at, size)
                at += size + (4 * fields[bits] if bits == _TABS else 0)
        return mask, fields, at
