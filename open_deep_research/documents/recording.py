"""Read the metadata and the transcript of a sound or video file."""

from open_deep_research.core.errors import DocumentError
from open_deep_research.core.evidence import Document
from open_deep_research.documents.media import Facts, describe
from open_deep_research.documents.payload import Payload
from open_deep_research.documents.transcript import timestamp, transcript


def read_recording(payload: Payload) -> Document:
    facts = describe(payload.data)
    stretches: list[tuple[float, str]] = []
    if not facts.has_sound:
        notes = ["It has no sound track."]
    elif payload.backends.speech is None:
        notes = ["Its speech was not transcribed, because transcription is off."]
    elif stretches := [each for each in payload.backends.speech(payload.data) if each[1].strip()]:
        notes = ["Transcribed by a speech model, which can mishear words, above all names and numbers."]
    else:
        notes = ["No speech was heard in it."]
    if facts.picture_size:
        notes.append("The pictures were not read: show a frame to a vision model, by adding #t=SECONDS to the address.")
    elif not facts.has_sound:
        raise DocumentError("it holds neither sound nor video")
    return transcript(stretches, preface=_preface(facts), title=facts.tags.get("title", ""), notes=tuple(notes))


def _preface(facts: Facts) -> str:
    kind = "Video, {} × {} pixels".format(*facts.picture_size) if facts.picture_size else "Sound recording"
    length = f", {timestamp(round(facts.seconds))} long" if facts.seconds else ""
    tags = (f"- {name.replace('_', ' ').capitalize()}: {value}" for name, value in facts.tags.items())
    return "\n".join([kind + length, *tags])
