"""Finds the package beside the binary, and the references that the command's tests use."""

import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "cli"))

from support import TESSERA  # noqa: E402

sys.path.insert(0, str(Path(TESSERA).with_name("python")))
