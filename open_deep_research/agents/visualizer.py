"""`visualizer`: asks a vision model about a picture, a page of a PDF or a frame of a video."""

import base64
import io
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

from smolagents import Tool, tool

from open_deep_research.agents.context import Context
from open_deep_research.agents.tools import Inputs, parameter
from open_deep_research.browser.opener import Opener, is_web
from open_deep_research.browser.pictures import address_of
from open_deep_research.browser.work_folder import WorkFolder
from open_deep_research.citations.segments import unlabelled
from open_deep_research.core.errors import DocumentError, MissingExtraError, ResearchError
from open_deep_research.core.evidence import DESCRIPTION_TITLE, Document, Mark, Source
from open_deep_research.core.settings import load_settings
from open_deep_research.core.text import clip, digest
from open_deep_research.models.base import Request
from open_deep_research.models.metered import Model
from open_deep_research.models.registry import ModelRegistry
from open_deep_research.retrieval.passages import cut
from open_deep_research.runs.span import Span

if TYPE_CHECKING:
    from PIL.Image import Image

    from open_deep_research.documents.still import Still

# Providers scale a picture down to about this size anyway, and some refuse one of 5 MB.
_LONGEST_SIDE, _LARGEST_PNG = 1568, 1_000_000
_DESCRIBE = "Describe this picture in detail, with any text in it."


class VisualQATool(Tool):
    """In a run, its answer is a source that can be cited.

    On its own it gives the bare answer of the smolagents `model`, or else of the vision role's model, and it reads any
    file that it is asked for, unless `folder` confines it.
    """

    name = "visualizer"
    description = "Ask about an image, a label, a.pdf#page=3 or a.mp4#t=12."
    inputs: ClassVar[Inputs] = {"image_path": parameter(), "question": parameter(optional=True)}
    output_type = "string"

    def __init__(self, model: Any = None, *, folder: str | Path | None = None, context: Context | None = None) -> None:
        super().__init__()
        self._context = context
        if context:
            self._opener, self._span, self._model = context.opener, context.span, context.model("vision")
        else:
            self._opener, self._span = Opener(load_settings(), WorkFolder(Path(folder) if folder else None)), Span()
            self._model = Model(ModelRegistry(self._opener.settings, model), "vision", self._span)

    def forward(self, image_path: str, question: str | None = None) -> str:
        address, question = str(image_path).strip(), str(question or "").strip() or _DESCRIBE
        still, name, origin = self._load(address)
        content = [
            {"type": "image_url", "image_url": {"url": _data_url(still.picture)}},
            {"type": "text", "text": question},
        ]
        try:
            reply = self._model.ask(Request([{"role": "user", "content": content}]), purpose=digest(address, question))
        except MissingExtraError as error:
            # One picture that cannot be seen is no reason to end a run.
            raise DocumentError(f"Cannot look at {name}: {error}") from None
        # Text in a picture could pose as a label.
        answer = unlabelled(reply.text).strip() or "(No answer.)"
        if self._context is None:
            return answer
        document = Document(
            answer,
            f"{DESCRIPTION_TITLE} {name}",
            (Mark(0, still.locator),) if still.locator else (),
            notes=(
                f"{self._model.model_id} looked at {still.locator or 'the picture'} and may be wrong. "
                f"It was asked: {clip(question, 200)}",
                *(["Its reply was cut off."] if reply.cut_off else []),
            ),
        )
        url = f"{origin}#{still.fragment}" if still.fragment else origin
        return self._context.views.page(cut(Source(url, document, self._context.today)))

    def _load(self, address: str) -> tuple["Still", str, str]:
        from open_deep_research.documents.still import split_place, still_from

        if self._context and not self._context.is_legacy and not is_web(address):
            # What has been shown so far depends on the order of threads.
            address = self._span.observe("picture", address, partial(address_of, self._opener, address))
        file, place = split_place(address)
        data, name, origin = self._opener.load_bytes(self._span, file)
        try:
            still = self._span.budget.wait_for(lambda: still_from(data, place))
        except DocumentError as error:
            raise DocumentError(f"Cannot look at {name}: {error}") from None
        except ResearchError:
            raise
        except Exception as error:  # Decoders raise anything at all on damaged input.
            raise DocumentError(f"Cannot look at {name}: it seems damaged ({clip(str(error), 200)})") from error
        return still, name, origin.partition("#")[0] if is_web(origin) else origin


@tool  # type: ignore[untyped-decorator]
def visualizer(image_path: str, question: str | None = None) -> str:
    """Answer a question about a picture, a page of a PDF or a frame of a video.

    Args:
        image_path: A path or a web address, such as a.png, a.pdf#page=3 or a.mp4#t=12.
        question: What to find out. Without one, the picture is described.
    """
    # Made at each call, since a program may set its keys after its imports.
    return VisualQATool().forward(image_path, question)


def _data_url(picture: "Image") -> str:
    """Encode a picture without its EXIF data. PNG keeps small print sharp, and JPEG keeps a photograph small."""
    picture.thumbnail((_LONGEST_SIDE, _LONGEST_SIDE))
    picture.info.clear()
    for kind in ("png", "jpeg"):
        file = io.BytesIO()
        picture.save(file, kind, quality=90)
        if file.tell() <= _LARGEST_PNG:
            break
    return f"data:image/{kind};base64,{base64.b64encode(file.getvalue()).decode()}"
