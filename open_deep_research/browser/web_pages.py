"""A web address as a source."""

from functools import cached_property
from typing import TYPE_CHECKING
from urllib.parse import urldefrag

from open_deep_research.core.clock import now
from open_deep_research.core.evidence import Source
from open_deep_research.core.settings import Settings
from open_deep_research.documents.converter import MarkdownConverter

if TYPE_CHECKING:
    from open_deep_research.net.client import HttpClient, Response


class WebPages:
    def __init__(self, settings: Settings, converter: MarkdownConverter) -> None:
        self._settings = settings
        self._converter = converter

    @cached_property
    def client(self) -> "HttpClient":
        from open_deep_research.net.client import HttpClient

        return HttpClient(self._settings.allow_host, self._settings.contact)

    def load(self, url: str, *, whole_page: bool = False) -> Source:
        from open_deep_research.browser.youtube import read_transcript, video_id

        if video := video_id(url):
            return Source(url, read_transcript(video, self.client), now())
        response = self.response(url)
        document = self._converter.convert_bytes(
            response.body,
            name=response.filename,
            content_type=response.content_type,
            url=response.url,
            whole_page=whole_page,
        )
        return Source(urldefrag(response.url).url, document, now())

    def response(self, url: str) -> "Response":
        return self.client.fetch(url)
