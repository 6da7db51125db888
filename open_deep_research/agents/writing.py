"""Has the writer's model write from material that is cut to fit its window and budget."""

from collections.abc import Callable, Sequence

from open_deep_research.agents.context import Context
from open_deep_research.browser.views import within
from open_deep_research.core.evidence import Passage, without_links
from open_deep_research.core.text import byte_size, cut_middle, cut_to_bytes
from open_deep_research.models.metered import Model

_MOST_MATERIAL = 60_000


def write_from(
    context: Context,
    system: str,
    request: str,
    notes: Sequence[str],
    passages: Sequence[Passage],
    most: int = _MOST_MATERIAL,
) -> str:
    """Return the writer's reply. The material is cut to the window and the budget, from the last passage back."""

    def material(room: int) -> str:
        written = notes_within(notes, max(room // 2, room - sum(byte_size(p.text) + 100 for p in passages)))
        quoted = "".join(part.partition("</data>")[0] for part in written.split("<data>")[1:])
        unseen = [p for p in passages if f"[@{p.label}]" not in quoted or without_links(p.text).strip() not in quoted]
        shown = within(unseen, (room - byte_size(written)) * 4 // 5, byte_size)
        sources = list(dict.fromkeys(passage.source for passage in shown))
        shown.sort(key=lambda passage: (sources.index(passage.source), passage.start))
        parts = [written and f"The team's work:\n{written}", shown and f"Passages:\n{context.views.excerpts(shown)}"]
        return "\n\n".join(part for part in parts if part) or "Nothing was found."

    return write_fitted(context.model("writer"), system, request, material, most)


def write_fitted(
    writer: Model, system: str, request: str, material: Callable[[int], str], most: int = _MOST_MATERIAL
) -> str:
    """Return the writer's reply. `material` is called with the number of bytes that it may fill."""

    def attempt() -> str:
        asked = cut_to_bytes(request, max((writer.room() - byte_size(system)) * 3 // 4, 1000))
        if asked != request:
            writer.span.warn("The request is too long for the model's window, so its middle was left out.")
        room = max(min(writer.affordable() - byte_size(system + asked) - 200, most), 600)
        content = f"{material(room)}\n\n{asked}"
        return writer.write([{"role": "system", "content": system}, {"role": "user", "content": content}])

    return writer.until_it_fits(attempt)


def notes_within(notes: Sequence[str], size: int) -> str:
    """Join the notes within `size` bytes. The longest are cut first, so that every step is still there."""
    longest = max(map(len, notes), default=0)
    while True:
        text = "\n".join(cut_middle(note, longest) for note in notes if note)
        if byte_size(text) <= size or longest <= 300:
            return cut_to_bytes(text, size)
        longest = longest * 3 // 4
