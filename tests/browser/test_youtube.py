import threading

import pytest

from open_deep_research.browser.youtube import read_transcript, video_id
from open_deep_research.core.budget import Budget, Limits
from open_deep_research.core.errors import BudgetExceededError, FetchError
from open_deep_research.net.client import HttpClient, HttpLimits
from tests.support.site import Response

ID = "aB3_-xYz012"
YOUTUBE = "https://www.youtube.com"
PLAYER = "/youtubei/v1/player"


class ToLoopback(HttpClient):
    def __init__(self, site, **limits):
        super().__init__(limits=HttpLimits(**limits))
        self.site = site

    def call(self, method, url, **options):
        return super().call(method, self.site.url + url.removeprefix(YOUTUBE), **options)


def serve(site, *tracks, status=None, host=YOUTUBE, description=""):
    listed = [
        {"baseUrl": f"{host}/{code}{kind}", "name": {"runs": [{"text": code}]}, "languageCode": code, "kind": kind}
        for code, _, kind in (track.partition(" ") for track in tracks)
    ]
    site.add("/watch", '<script>{"INNERTUBE_API_KEY":"abc"}</script>')
    details = {} if status else {"title": "Birds", "author": "Reef", "shortDescription": description}
    player = {"playabilityStatus": status or {"status": "OK"}, "videoDetails": details}
    site.add(
        PLAYER, player | {"captions": {"playerCaptionsTracklistRenderer": {"captionTracks": listed}} if listed else {}}
    )
    for track in tracks:
        lines = f'<text start="0">{track}</text><text start="250.4">Möwen &amp;amp; more</text>'
        site.add(f"/{track.replace(' ', '')}", f"<transcript>{lines}</transcript>")


@pytest.mark.parametrize(
    "address",
    [
        "youtu.be/{}?t=5",
        "m.youtube.com/watch?app=x&v={}#t=3",
        "www.youtube.com/shorts/{}/",
        "YouTube.com/live/{}?si=1",
        "www.youtube-nocookie.com/embed/{}",
        "music.youtube.com/watch?v={}",
    ],
)
def test_every_form_of_address_gives_the_id(address):
    assert video_id(f"https://{address.format(ID)}") == ID


@pytest.mark.parametrize(
    "address",
    [
        "notyoutube.com/watch?v={}",
        "youtube.com.example/watch?v={}",
        "youtube.com/watch?v={}x",
        "youtube.com/@{}",
        "youtube.com/embed/videoseries?list={}",
        "youtu.be",
        "[/{}",
    ],
)
def test_other_addresses_give_none(address):
    assert video_id(f"https://{address.format(ID)}") is None


@pytest.mark.parametrize(
    ("tracks", "chosen"),
    [(["de", "en asr", "en-GB"], "en-GB"), (["en", "ja asr"], "ja asr"), (["fr", "en"], "en"), (["ko"], "ko")],
)
def test_the_spoken_languages_captions_are_given_with_their_times(site, tracks, chosen):
    serve(site, *tracks)
    document = read_transcript(ID, ToLoopback(site))
    assert document.text_content == f"- Channel: Reef\n\n[00:00] {chosen}\n\n[04:10] Möwen & more"
    assert (document.title, document.marks[1].locator) == ("Birds", "04:10")
    assert ("speech recognition" in document.notes[0]) == ("asr" in chosen)


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        (lambda site: serve(site, status={"status": "ERROR", "reason": "This video is unavailable"}), "unavailable"),
        (lambda site: serve(site, status={"status": "LOGIN_REQUIRED", "reason": "It is\nprivate"}), "It is private"),
        (lambda site: site.add("/watch", Response("", 429)), "blocking"),
        (lambda site: site.add(PLAYER, "<html>"), "could not be understood"),
    ],
)
def test_a_failure_gives_its_reason(site, change, reason):
    serve(site, "en")
    change(site)
    with pytest.raises(FetchError, match=f"^No transcript of the YouTube video {ID}: .*{reason}.*$"):
        read_transcript(ID, ToLoopback(site))


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        (lambda site: serve(site, description="Gulls at dawn."), "no captions"),
        (lambda site: serve(site, "en", host=site.url, description="Gulls at dawn."), "outside YouTube"),
        (lambda site: site.add("/en", ""), "could not be understood"),
        (lambda site: site.add("/en", "<transcript/>"), "no captions"),
    ],
)
def test_without_captions_the_title_and_description_are_kept(site, change, reason):
    serve(site, "en", description="Gulls at dawn.")
    change(site)
    document = read_transcript(ID, ToLoopback(site))
    assert document.text_content == "- Title: Birds\n- Channel: Reef\n- Description: Gulls at dawn."
    assert reason in document.notes[0]


def test_the_end_of_the_runs_time_ends_the_wait(site):
    done = threading.Event()
    site.add("/watch", lambda request: str(done.wait(20)))
    with pytest.raises(BudgetExceededError):
        read_transcript(ID, ToLoopback(site), Budget(Limits(seconds=0.2)))
    done.set()


def test_a_stalled_reply_meets_the_deadline(site):
    done = threading.Event()
    site.add("/watch", lambda request: str(done.wait(20)))
    with pytest.raises(FetchError, match="timed out"):
        read_transcript(ID, ToLoopback(site, timeout=0.2))
    done.set()
