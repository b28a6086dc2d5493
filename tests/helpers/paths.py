"""The project's folders."""

from pathlib import Path

HELPERS = Path(__file__).parent
STORED = HELPERS.parent / "stored"
ROOT = HELPERS.parents[1]
