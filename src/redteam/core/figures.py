"""Pictures for the page, as `data:` addresses."""

import base64
import io
import warnings
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def picture(draw: Callable[[Figure], None], width: float, height: float) -> str:
    """Its `data:` address. The size is in inches."""
    from matplotlib import rc_context
    from matplotlib.figure import Figure

    # Labels are the user's text, not mathematics; and glyphs are left to the browser's fonts.
    with (
        rc_context({"text.parse_math": False, "svg.fonttype": "none", "svg.hashsalt": "redteam"}),
        warnings.catch_warnings(action="ignore", category=UserWarning),
    ):
        draw(figure := Figure(figsize=(width, height)))
        figure.savefig(drawn := io.BytesIO(), format="svg", metadata={"Date": None})
    return address("svg+xml", drawn.getvalue())


def bitmap(pixels: Any) -> str:
    """The `data:` address of bytes of the shape (height, width, 3)."""
    from PIL import Image

    Image.fromarray(pixels).save(drawn := io.BytesIO(), "jpeg", quality=85)
    return address("jpeg", drawn.getvalue())


def address(kind: str, image: bytes) -> str:
    return f"data:image/{kind};base64,{base64.b64encode(image).decode()}"


def printable(label: str) -> str:
    return "".join(filter(str.isprintable, label))
