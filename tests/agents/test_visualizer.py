import base64
import io
import re

import numpy as np
import pytest
from PIL import ExifTags, Image, ImageDraw

from open_deep_research.agents.context import Context
from open_deep_research.agents.visualizer import VisualQATool
from open_deep_research.browser.opener import Opener
from open_deep_research.browser.searcher import Searcher
from open_deep_research.browser.work_folder import WorkFolder
from open_deep_research.core.errors import DocumentError, FetchError
from open_deep_research.core.settings import Settings
from open_deep_research.models.base import Request
from open_deep_research.models.registry import ModelRegistry
from open_deep_research.models.vision import LocalVision
from open_deep_research.runs.span import Span
from tests.support.media import recorded, saved

RED, GREEN, BLUE = (Image.new("RGB", (64, 48), colour) for colour in ("red", "lime", "blue"))
FILES = {
    "a #1.png": saved(RED),
    "a.pdf": saved(RED, "PDF", save_all=True, append_images=[GREEN.copy(), BLUE.copy()]),
    "a.tif": saved(RED, "TIFF", compression="tiff_lzw", save_all=True, append_images=[GREEN, BLUE]),
    "a.mp4": recorded(container="mp4", colours=["red"] * 70 + ["lime", "blue"]),
    "turned.mov": recorded(container="mov", colours=["red"], rotation=90),
    "a.txt": b"Only words.",
    "cut.png": saved(RED)[:60],
}


@pytest.fixture
def context(server, tmp_path):
    server.script(other="A plain square.")
    settings = Settings(**server.settings())
    opener = Opener(settings, WorkFolder(tmp_path))
    context = Context(settings, Span(), ModelRegistry(settings), opener, Searcher(opener), tmp_path, "2025-01-01")
    for name, data in FILES.items():
        (context.work_folder / name).write_bytes(data)
    return context


def sent(server):
    url = server.prompts[-1].body["messages"][0]["content"][0]["image_url"]["url"]
    return Image.open(io.BytesIO(base64.b64decode(url.partition(",")[2])))


@pytest.mark.parametrize(
    ("address", "channel", "locator"),
    [
        ("a #1.png", 0, ""),
        ("a.pdf", 0, "p. 1"),
        ("a.pdf#page=3", 2, "p. 3"),
        ("a.tif#page=2", 1, "p. 2"),
        ("a.mp4#t=69.9", 0, "01:09"),
        ("a.mp4#t=1:10", 1, "01:10"),
        ("a.mp4#t=71.5s", 2, "01:11"),
    ],
)
def test_the_model_sees_the_place_asked_for_and_its_answer_can_be_cited(context, server, address, channel, locator):
    shown = VisualQATool(context=context)(address, "What is it?")
    assert np.argmax(sent(server).getpixel((9, 9))) == channel
    [passage] = context.evidence.cited_in(shown)
    assert (passage.text, passage.locator) == ("A plain square.", locator)
    assert passage.title.startswith("A model's description of a")


def test_a_large_photograph_from_the_web_is_scaled_and_turned_upright(context, server, site):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    photograph = Image.effect_noise((3000, 1500), 60)
    url = site.add("/p.jpg", saved(photograph, "JPEG", exif=exif))
    [passage] = context.evidence.cited_in(VisualQATool(context=context)(url))
    assert passage.source.url == url
    assert (sent(server).size, sent(server).format, dict(sent(server).getexif())) == ((784, 1568), "JPEG", {})


def test_a_phones_video_is_turned_upright(context, server):
    VisualQATool(context=context)("turned.mov")
    assert sent(server).size == (48, 64)


@pytest.mark.parametrize(
    ("address", "cause"),
    [
        ("a.pdf#page=9", "no page 9"),
        ("a.tif#page=0", "no page 0"),
        ("a.pdf#t=3", "not a page"),
        ("a.mp4#t=99", "ends at 01:12"),
        ("a.mp4#t=soon", "not a time"),
        ("a.txt", "not a picture"),
        ("cut.png", "damaged"),
        ("../a.png", "outside the work folder"),
    ],
)
def test_a_wrong_address_is_explained_and_costs_no_call(context, server, address, cause):
    with pytest.raises((DocumentError, FetchError), match=cause):
        VisualQATool(context=context)(address)
    assert not server.prompts


def test_on_its_own_it_gives_the_bare_answer(server, tmp_path, monkeypatch):
    server.script(other="Red.")
    for name in ("model_id", "api_base"):
        monkeypatch.setenv(f"ODR_{name.upper()}", server.settings()[name])
    (tmp_path / "a.png").write_bytes(saved(RED))
    assert VisualQATool(folder=tmp_path)("a.png", "Which colour?") == "Red."


def test_the_local_model_sees():
    picture = Image.new("RGB", (400, 400), "white")
    ImageDraw.Draw(picture).ellipse((80, 80, 320, 320), "red")
    url = f"data:image/png;base64,{base64.b64encode(saved(picture)).decode()}"
    question = "What colour is the circle in this <image>?"
    content = [{"type": "image_url", "image_url": {"url": url}}, {"type": "text", "text": question}]
    reply = LocalVision().complete(Request([{"role": "user", "content": content}], max_tokens=16))
    assert re.search(r"\bred\b", reply.text, re.IGNORECASE)
