import numpy as np
import pytest

from open_deep_research import MarkdownConverter
from open_deep_research.core.credentials import Credentials
from open_deep_research.core.errors import DocumentError
from open_deep_research.documents.backends import MediaBackends
from open_deep_research.models.transcription import HostedSpeech
from tests.support.media import RATE, recorded, silence
from tests.support.model_server import error

PATH = "/v1/audio/transcriptions"


def chatter(seconds):
    time = np.arange(seconds * RATE) / RATE
    return 0.3 * np.sin(2000 * time) * np.sin(5 * time)


def convert(site, *sounds):
    speech = HostedSpeech("openai/listener", f"{site.url}/v1", Credentials.from_environment())
    return MarkdownConverter(senses=MediaBackends(speech=speech)).convert_bytes(recorded(*sounds), name="talk.wav")


def test_a_long_file_goes_in_pieces_and_keeps_its_times(site, monkeypatch):
    monkeypatch.setattr("open_deep_research.models.transcription._TIMED_SECONDS", 60)
    invented = {"start": 9, "text": "Thanks for watching.", "no_speech_prob": 0.9, "avg_logprob": -1.2}
    site.add(PATH, lambda _: {"text": "", "segments": [{"start": 2, "text": f" Part {len(site.requests)}."}, invented]})
    document = convert(site, chatter(40), silence(160.5), chatter(10))
    assert document.text_content.endswith("[00:02] Part 1.\n\n[03:22] Part 2.")
    assert all(b"RIFF" in request.body and len(request.body) < 2e6 for request in site.requests)


@pytest.mark.parametrize("timed", [error(400, "response_format 'verbose_json' is not compatible"), {"text": "All."}])
def test_a_model_that_tells_no_times_gets_short_pieces(site, timed):
    site.add(PATH, lambda request: timed if len(site.requests) == 1 else {"text": "Words."})
    document = convert(site, chatter(10), silence(55.5), chatter(10))
    assert document.text_content.endswith("[00:00] Words.\n\n[01:05] Words.")


def test_silence_is_not_sent(site):
    assert convert(site, silence(5)).marks == ()
    assert not site.requests


def test_a_busy_service_is_asked_again(site):
    site.add(PATH, lambda _: error(429, "Slow", retry_after="0.01") if len(site.requests) < 3 else {"text": "Done."})
    assert convert(site, chatter(3)).text_content.endswith("[00:00] Done.")


def test_a_refused_key_costs_one_file_and_is_not_shown(site, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-made-up-1234567")
    site.add(PATH, error(401, "Incorrect API key: sk-made-up-1234567"))
    with pytest.raises(DocumentError, match=r"talk\.wav.*check OPENAI_API_KEY") as caught:
        convert(site, chatter(3))
    assert "made-up" not in str(caught.value)
    assert len(site.requests) == 1
