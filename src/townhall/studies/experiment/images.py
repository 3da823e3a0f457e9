"""Images as stimuli: reading them, and making sure that the model sees them."""

import base64
import hashlib
import io
from pathlib import Path
from typing import TYPE_CHECKING

from townhall.core.errors import BLIND_REMEDY, InputError, Unanswered, Unfit
from townhall.core.files import read_bytes
from townhall.core.model import Image, Message, Request, lettered
from townhall.core.prompts import load_prompts
from townhall.core.scope import Scope
from townhall.models.asking import ask_choice

if TYPE_CHECKING:
    import PIL.Image

_SIGHT = load_prompts(__package__, "sight")
_COLOURS = "red", "green", "blue", "yellow"
_MEGABYTES, _MOST_PIXELS, _SIDE = 25, 64_000_000, 1024
_FORMATS = "PNG", "JPEG", "WEBP", "GIF"


def read_image(path: Path) -> Image:
    """Give it upright, on white, at most 1,024 pixels a side and without its metadata."""
    import PIL.Image
    import PIL.ImageOps

    data = read_bytes(path, _MEGABYTES)
    too_large = InputError(f"{path} is over the limit of {_MOST_PIXELS:,} pixels. Shrink it.")
    try:
        picture = PIL.Image.open(io.BytesIO(data), formats=_FORMATS)
        if picture.width * picture.height > _MOST_PIXELS:
            raise too_large
        upright = PIL.ImageOps.exif_transpose(picture)
        if upright.mode.startswith("I"):  # Sixteen bits of grey, which converting would clip.
            upright = upright.convert("I").point(lambda level: level / 256)
        upright = upright.convert("RGBA")
    except PIL.Image.DecompressionBombError:
        raise too_large from None
    except (OSError, ValueError, SyntaxError):
        raise InputError(f"{path} is no PNG, JPEG, WebP or GIF image. Save it as one.") from None
    upright.thumbnail((_SIDE, _SIDE))
    page = PIL.Image.new("RGB", upright.size, "white")
    page.paste(upright, mask=upright)
    return Image(hashlib.sha256(data).hexdigest(), _url(page))


def _url(picture: "PIL.Image.Image") -> str:
    stream = io.BytesIO()
    picture.save(stream, "JPEG", quality=90)
    return f"data:image/jpeg;base64,{base64.b64encode(stream.getvalue()).decode()}"


async def check_sight(scope: Scope) -> None:
    """Some servers drop images without a word, so have the model name a few colours first."""
    import PIL.Image

    options = tuple(_SIGHT[colour] for colour in _COLOURS)
    for at, colour in enumerate(_COLOURS[:3]):
        square = Image(colour, _url(PIL.Image.new("RGB", (224, 224), colour)))
        message = Message("user", lettered(_SIGHT["question"], options), (square,))
        try:
            choice = await ask_choice(scope / colour, Request(messages=(message,), options=options))
            if choice.probabilities[at] == max(choice.probabilities):
                continue
        except Unanswered:
            pass
        raise Unfit(
            f"This model seems not to see images: it could not name the colour of a {colour} "
            f"square. {BLIND_REMEDY} To go on all the same, set `check_sight: false`."
        )
