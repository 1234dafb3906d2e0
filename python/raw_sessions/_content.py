"""Reading the content blocks of OpenAI's and LangChain's messages. Whatever is not understood stays in the journal."""

import base64
import binascii
import json
from collections.abc import Mapping

from .messages import Image


def spelled(value: object) -> str:
    """Text as it is, and anything else as JSON."""
    if value is None or isinstance(value, str):
        return value or ""
    return json.dumps(value, ensure_ascii=False, default=str, skipkeys=True)


def text_and_images(content: object) -> tuple[str, tuple[Image, ...]]:
    """What a text, or a list of blocks, says and shows."""
    if not isinstance(content, list):
        return spelled(content), ()
    texts, images = [], []
    for block in content:
        if not isinstance(block, Mapping) or "type" not in block:
            texts.append(spelled(block))
        elif text := block.get("text") or block.get("refusal"):
            texts.append(spelled(text))
        elif image := _image_in(block):
            images.append(image)
    return "\n".join(texts), tuple(images)


def _image_in(block: Mapping[str, object]) -> Image | None:
    media_type, data = block.get("mime_type"), block.get("base64")
    url = block.get("image_url")
    if isinstance(url, str) and url.startswith("data:"):
        media_type, _, data = url.removeprefix("data:").partition(";base64,")
    if not isinstance(media_type, str) or not media_type.startswith("image/") or not isinstance(data, str):
        return None
    try:
        return Image(media_type, base64.b64decode(data.encode(errors="replace")))
    except binascii.Error:
        return None
