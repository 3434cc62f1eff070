"""Write a self-contained archive of a study, verify its results, and rebuild them."""

from denseridge.archiving.rebuild import rebuild_archive
from denseridge.archiving.verifier import Verification, verify
from denseridge.archiving.writer import archive

__all__ = ["Verification", "archive", "rebuild_archive", "verify"]
