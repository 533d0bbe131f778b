"""Exact, fast tokenizing and cross-entropy on the CPU."""

from tessera._core import __version__

__all__ = ["__version__"]
