import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from open_deep_research import MarkdownConverter
from open_deep_research.core.errors import DocumentError
from open_deep_research.documents import media
from open_deep_research.documents.backends import MediaBackends
from open_deep_research.documents.sound import pieces
from open_deep_research.documents.transcript import transcript
from tests.support.media import RATE, recorded, silence, spoken

TIME = np.arange(8 * RATE) / RATE


@pytest.fixture(autouse=True)
def smallest_model(monkeypatch):
    monkeypatch.setenv("ODR_SPEECH_MODEL", "openai/whisper-tiny")


def convert(data, **hints):
    return MarkdownConverter().convert_bytes(data, **hints)


def test_the_speech_model_is_chosen_when_the_converter_is_made(monkeypatch):
    converter = MarkdownConverter()
    monkeypatch.setenv("ODR_SPEECH_MODEL", "another/model")
    assert converter.senses.speech.model == "openai/whisper-tiny"


def test_speech_is_marked_with_its_time_and_the_silence_between_stays_empty():
    sounds = spoken("Good morning, and welcome to the library."), silence(247.5), spoken("Please open the window.")
    document = convert(recorded(*sounds, container="mp3", codec="mp3", title="Tour"))
    first, second = (document.text_content[mark.offset :].lower().split("\n")[0] for mark in document.marks)
    assert [mark.locator for mark in document.marks] == ["00:00", "04:10"]
    assert "good morning" in first
    assert "window" in second
    assert document.title == "Tour"
    assert "speech model" in document.notes[0]


@pytest.mark.parametrize(
    "sound",
    [
        silence(40),
        np.random.default_rng(0).normal(0, 0.1, len(TIME)),
        0.3 * np.sin(2 * np.pi * TIME * (300 + 80 * (TIME * 3 // 1 % 5))) * (TIME * 3 % 1 < 0.7),
    ],
    ids=["silence", "hiss", "tune"],
)
def test_no_words_are_invented(sound):
    document = convert(recorded(sound))
    assert (document.marks, document.notes) == ((), ("No speech was heard in it.",))


@pytest.mark.parametrize(
    ("container", "codec"),
    [
        ("wav", "pcm_s24le"),
        ("mp3", "mp3"),
        ("ipod", "aac"),
        ("ogg", "libopus"),
        ("flac", "flac"),
        ("mov", "aac"),
        ("mp4", "aac"),
        ("webm", "libopus"),
        ("adts", "aac"),
    ],
)
def test_every_format_gives_the_sound_at_its_time(container, codec):
    def when(data):
        return [(start, f"sound at {start:.0f}") for start, _ in pieces(data, 30)]

    data = recorded(silence(3.2), spoken("Hello."), container=container, codec=codec)
    assert MarkdownConverter(senses=MediaBackends(speech=when)).convert_bytes(data).text_content.endswith("sound at 3")


def test_long_speech_is_cut_at_pauses_and_none_is_lost():
    phrase = np.concatenate([np.sin(TIME[: 4 * RATE] * 2000) * TIME[: 4 * RATE] / 5, silence(0.7)])
    cut = [samples for _, samples in pieces(recorded(*[phrase] * 20), 30)]
    assert all(len(samples) <= 30 * media.RATE and abs(samples[-100:]).max() < 1e-3 for samples in cut)
    energy = sum(np.square(samples).sum() for samples in cut) / media.RATE
    assert energy == pytest.approx(20 * np.square(phrase).sum() / RATE, rel=0.01)


def test_a_silent_film_says_so():
    document = convert(recorded(container="mov", colours=["red"] * 3), name="CLIP.MOV")
    assert document.text_content == "Video, 64 × 48 pixels, 00:03 long"
    assert document.notes[0] == "It has no sound track."


def test_a_model_that_cannot_be_had_costs_one_file(monkeypatch):
    monkeypatch.setenv("ODR_SPEECH_MODEL", "nobody/nothing")
    with pytest.raises(DocumentError, match="Could not download nobody/nothing"):
        convert(recorded(spoken("Hello.")))


def test_a_recording_past_the_limit_is_refused(monkeypatch):
    monkeypatch.setattr(media, "MAX_HOURS", 0.001)
    with pytest.raises(DocumentError, match="longer than the limit"):
        convert(recorded(silence(5)))


def test_a_playlist_cannot_pull_in_another_file(tmp_path):
    (tmp_path / "private.wav").write_bytes(recorded(silence(1)))
    with pytest.raises(DocumentError, match="damaged"):
        media.describe(f"ffconcat version 1.0\nfile {tmp_path}/private.wav\n".encode())


@settings(max_examples=60, derandomize=True, deadline=None, database=None)
@given(st.sampled_from([("wav", "pcm_s16le"), ("mp3", "mp3"), ("mp4", "aac")]), st.integers(12, 900), st.binary())
def test_a_damaged_recording_gives_text_or_one_line(kind, at, junk):
    data = recorded(np.sin(TIME[:4000] * 900), container=kind[0], codec=kind[1])
    converter = MarkdownConverter(
        senses=MediaBackends(speech=lambda data: [(start, "x") for start, _ in pieces(data, 30)])
    )
    try:
        assert converter.convert_bytes(data[:at] + junk + data[at + 9 :]).text_content
    except DocumentError as error:
        assert "\n" not in str(error)


def test_lines_end_with_sentences_and_hours_are_shown():
    document = transcript([(0, "One"), (12, "two."), (14, " Three\nfour."), (3725, "Five.")], preface="Talk")
    assert document.text_content == "Talk\n\n[00:00] One two.\n\n[00:14] Three four.\n\n[1:02:05] Five."
    assert all(document.text_content.startswith(f"[{place}]", offset) for offset, place in document.marks)
