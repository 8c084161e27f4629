"""Reading a picture from a file."""

import enum
import os
from typing import Any

import numpy as np

import tinygrad_edu as tg

from .extras import need
from .transforms.functional import pil_to_tensor

Location = str | os.PathLike[str]


class ImageReadMode(enum.Enum):
    """The channels that `read_image` gives."""

    UNCHANGED = 0
    GRAY = 1
    GRAY_ALPHA = 2
    RGB = 3
    RGB_ALPHA = RGBA = 4


def open_picture(path: Location, mode: str | None = "RGB", upright: bool = False) -> Any:
    """A file's picture in one of Pillow's modes, or else in the one that keeps all its colours."""
    pillow = need("PIL.Image")
    with open(path, "rb") as file:
        try:
            picture = pillow.open(file)
            picture.load()
        except (OSError, SyntaxError, ValueError, pillow.DecompressionBombError) as error:
            raise tg.InputError(f"{path} cannot be read as a picture: {error}") from None
        if upright:
            picture = need("PIL.ImageOps").exif_transpose(picture)
    if picture.mode == "P":  # by way of RGBA, which holds any transparency that a palette has
        picture = picture.convert("RGBA" if "transparency" in picture.info else "RGB")
    elif mode and picture.mode.startswith("I"):  # Pillow would turn all above 255 of 65,535 white
        picture = pillow.fromarray((np.asarray(picture) >> 8).clip(0, 255).astype(np.uint8))
    return picture.convert(mode or ("L" if picture.mode == "1" else picture.mode))


def read_image(
    path: Location,
    mode: ImageReadMode | str = ImageReadMode.UNCHANGED,
    apply_exif_orientation: bool = False,
) -> tg.Tensor:
    """A picture as a uint8 tensor of shape (channels, height, width); int32 for 16-bit grey."""
    mode = ImageReadMode[mode.upper()] if isinstance(mode, str) else mode
    channels = [None, "L", "LA", "RGB", "RGBA"][mode.value]
    return pil_to_tensor(open_picture(path, channels, apply_exif_orientation))
