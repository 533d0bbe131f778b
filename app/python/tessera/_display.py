"""What the package shows to people: warnings, the progress bar, and pages in a notebook."""

import html
import sys
import warnings
from types import FrameType
from typing import Any


def warn(message: str) -> None:
    """Blames the first line that is not the package's own."""
    frame: FrameType | None = sys._getframe()
    level = 1
    while frame is not None and frame.f_globals.get("__package__") == "tessera":
        frame, level = frame.f_back, level + 1
    warnings.warn(message, UserWarning, stacklevel=level)


def inform(message: str) -> None:
    """For `verbose`."""
    print(f"tessera: {message}", file=sys.stderr)


def framed(page: str) -> str:
    """A page has styles and scripts of its own, so it gets a frame that cannot reach the notebook."""
    style = "width:100%;height:26rem;border:0"
    return f'<iframe sandbox="allow-scripts" srcdoc="{html.escape(page)}" style="{style}"></iframe>'


class ProgressLine:
    """One line of a notebook's output, which each call replaces. Elsewhere it shows nothing."""

    def __init__(self) -> None:
        self._handle: Any = None

    def __call__(self, line: str) -> None:
        ipython = sys.modules.get("IPython")  # A notebook has imported it.
        if ipython is None or not hasattr(ipython.get_ipython(), "kernel"):
            return
        content = {"text/plain": line, "text/html": f"<pre>{html.escape(line)}</pre>" if line else ""}
        if self._handle is None:
            self._handle = ipython.display.display(content, raw=True, display_id=True)
        else:
            self._handle.update(content, raw=True)
