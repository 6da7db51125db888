"""The vision model that needs no key: a small one that runs on this machine."""

import base64
import io
from typing import Any

from open_deep_research.core import pretrained
from open_deep_research.core.errors import ModelError, SetupError
from open_deep_research.models.base import Message, Reply, Request

MODEL = "HuggingFaceTB/SmolVLM-256M-Instruct"
MAX_OUTPUT_TOKENS = 200
# It sees a picture as tiles of this side, and each tile takes a pass through its encoder.
_TILE, _MOST_TILES_ACROSS = 512, 2


class LocalVision:
    """A `Backend` for pictures given as data URLs. It names things and reads large print, but reasons poorly."""

    model_id = MODEL

    def complete(self, request: Request) -> Reply:
        try:
            loaded = pretrained.load(MODEL, "AutoModelForImageTextToText", processor="AutoProcessor")
        except SetupError as error:  # The run can go on without this picture.
            raise ModelError(f"{error}; or set ODR_VISION_MODEL to a model that sees") from None
        import torch

        pictures: list[Any] = []
        chat = [{"role": message["role"], "content": _parts(message, pictures)} for message in request.messages]
        tiled = any(max(picture.size) > _TILE for picture in pictures)
        sizing = {"do_image_splitting": tiled, "size": {"longest_edge": _TILE * (_MOST_TILES_ACROSS if tiled else 1)}}
        most = min(request.max_tokens or MAX_OUTPUT_TOKENS, MAX_OUTPUT_TOKENS)
        with loaded.lock, torch.inference_mode():
            prompt = loaded.tokenizer.apply_chat_template(chat, add_generation_prompt=True)
            inputs = loaded.tokenizer(text=prompt, images=pictures or None, return_tensors="pt", **sizing)
            read = inputs["input_ids"].shape[1]
            written = loaded.model.generate(
                **inputs.to(loaded.model.dtype), max_new_tokens=most, max_time=request.timeout, do_sample=False
            )[0, read:]
            text = loaded.tokenizer.decode(written, skip_special_tokens=True).strip()
        return Reply(text=text, input_tokens=read, output_tokens=len(written), cut_off=len(written) >= most)


def _parts(message: Message, pictures: list[Any]) -> list[dict[str, str]]:
    """Return the content in the shape of the model's template, and add its pictures to `pictures`."""
    content = message.get("content") or ""
    given: list[dict[str, Any]] = [{"text": content}] if isinstance(content, str) else content
    parts = []
    for part in given:
        if "image_url" in part:
            pictures.append(_picture(part["image_url"]["url"]))
            parts.append({"type": "image"})
        else:
            # "<image>" in a question would be taken for a picture's place.
            text = part.get("text", "").encode(errors="replace").decode()
            parts.append({"type": "text", "text": text.replace("<", "< ")[:8000]})
    return parts


def _picture(url: str) -> Any:
    from PIL import Image

    try:
        return Image.open(io.BytesIO(base64.b64decode(url.partition(";base64,")[2]))).convert("RGB")
    except (OSError, ValueError):
        raise ModelError(f"{MODEL} reads only pictures that are given as base64 data URLs") from None
