"""A YouTube video as its captions."""

import io
import json
import re
from typing import Any
from urllib.parse import parse_qs, urlsplit

import requests

from open_deep_research.core.budget import Budget
from open_deep_research.core.errors import FetchError
from open_deep_research.core.evidence import Document
from open_deep_research.core.text import clip
from open_deep_research.documents.transcript import timestamp, transcript
from open_deep_research.net.client import HttpClient

_HOST = re.compile(r"(?:(?:www|m|music)\.)?youtube(?:-nocookie)?\.com")
# Two pages have names as long as a video's id.
_ID = re.compile(r"(?!videoseries|live_stream)[A-Za-z0-9_-]{11}")
_BLOCKED = "YouTube is blocking requests from this address"
_REASONS = {
    "TranscriptsDisabled": "it has no captions",
    "VideoUnavailable": "the video is unavailable",
    "AgeRestricted": "it is age-restricted, which needs a login",
    "RequestBlocked": _BLOCKED,
    "IpBlocked": _BLOCKED,
    "PoTokenRequired": "YouTube gives its captions only to a browser",
    "FailedToCreateConsentCookie": "YouTube did not get past its consent page",
}


def video_id(url: str) -> str | None:
    try:
        address = urlsplit(url.strip())
    except ValueError:
        return None
    host, steps = address.hostname or "", [*address.path.strip("/").split("/"), ""]
    found = ""
    if host in ("youtu.be", "www.youtu.be"):
        found = steps[0].partition("&")[0]
    elif _HOST.fullmatch(host) and steps[0] in ("watch", "shorts", "embed", "live", "v", "e"):
        found = steps[1] or parse_qs(address.query).get("v", [""])[0]
    return found if address.scheme in ("http", "https") and _ID.fullmatch(found) else None


def read_transcript(video_id: str, client: HttpClient, budget: Budget | None = None) -> Document:
    """Fetch the captions in the spoken language, preferring uploaded ones to automatic ones.

    If there are none to be had, the document holds the title and description, and a note with the reason.

    Raises:
        FetchError: YouTube gave not even the title.
        BudgetExceededError: The `budget` ran out of time.
    """
    from youtube_transcript_api import CouldNotRetrieveTranscript, YouTubeTranscriptApi

    if not _ID.fullmatch(video_id):
        raise FetchError(f"{clip(video_id, 40)!r} is not the id of a YouTube video")
    relay = _Relay(client, budget or Budget())
    try:
        tracks = list(YouTubeTranscriptApi(http_client=relay.session()).list(video_id))
        track = _best(tracks) if tracks else None
        stretches = [(each.start, each.text) for each in track.fetch() if each.text.strip()] if track else []
        if track and stretches:
            kind = "made by speech recognition, which can mishear words" if track.is_generated else "as uploaded"
            note = f"These are the video's captions ({track.language_code}), {kind}. Its pictures were not read."
            title = clip(str(relay.details.get("title") or f"YouTube video {video_id}"), 200)
            return transcript(stretches, preface=_preface(relay.details), title=title, notes=(note,))
        reason = _REASONS["TranscriptsDisabled"]
    except FetchError as error:
        reason = str(error)
    except CouldNotRetrieveTranscript as error:
        reason = _REASONS.get(type(error).__name__) or getattr(error, "reason", None) or "YouTube's reply has changed"
    except (SyntaxError, ValueError, LookupError, TypeError, AttributeError):  # Its parsers' errors come unwrapped.
        reason = "YouTube's reply could not be understood"
    failure = f"No transcript of the YouTube video {video_id}: {clip(reason, 300)}"
    if not (title := clip(str(relay.details.get("title") or ""), 200)):
        raise FetchError(failure)
    note = f"{failure}. This is only its title and description, not what is said or shown in it."
    return transcript([], preface=f"- Title: {title}\n{_preface(relay.details)}".strip(), title=title, notes=(note,))


def _best(tracks: list[Any]) -> Any:
    def language(track: Any) -> str:
        return str(track.language_code).partition("-")[0]

    # Automatic captions are in the language that is spoken, unless dubbing has added several.
    spoken = {language(track) for track in tracks if track.is_generated}
    return min(tracks, key=lambda track: (language(track) not in spoken, language(track) != "en", track.is_generated))


def _preface(details: dict[str, Any]) -> str:
    seconds = str(details.get("lengthSeconds", ""))
    facts = {
        "Channel": details.get("author"),
        "Length": timestamp(int(seconds)) if seconds.isdecimal() else "",
        "Description": details.get("shortDescription"),
    }
    return "\n".join(f"- {name}: {clip(str(value), 5000)}" for name, value in facts.items() if value)


class _Relay:
    """A `requests` adapter that gives the library's requests, which have no timeout, to our client."""

    def __init__(self, client: HttpClient, budget: Budget) -> None:
        self._client, self._budget = client, budget
        self.details: dict[str, Any] = {}
        """The title and so on, which the library receives and discards."""

    def session(self) -> requests.Session:
        session = requests.Session()
        session.trust_env = False
        for scheme in ("http://", "https://"):
            session.mount(scheme, self)  # type: ignore[arg-type]
        return session

    def send(self, request: requests.PreparedRequest, **_: Any) -> requests.Response:
        url = str(request.url)
        # `call` skips the address policy, and the captions' address comes from a reply.
        if not url.startswith("https://www.youtube.com/"):
            raise FetchError("its captions are at an address outside YouTube")
        headers = {
            name: str(request.headers[name]) for name in ("Accept-Language", "Cookie") if name in request.headers
        }
        sent = json.loads(request.body) if isinstance(request.body, bytes | str) else None
        reply = self._budget.wait_for(lambda: self._client.call(str(request.method), url, headers=headers, json=sent))
        if reply.status >= 300:
            raise FetchError(_BLOCKED if reply.status == 429 else f"YouTube answered HTTP {reply.status}")
        if sent:
            self.details = dict(json.loads(reply.body).get("videoDetails") or {})
        response = requests.Response()
        response.status_code, response.url, response.request = reply.status, url, request
        response.raw, response.encoding = io.BytesIO(reply.body), "utf-8"
        return response

    def close(self) -> None:
        """Do nothing, since the client owns the connections."""
