"""The digest that identifies JSON content."""

import hashlib
import json
from typing import Any


def compute_digest(content: Any) -> str:
    """Return a 16-digit hash of JSON content. Key order does not matter, but 1 and 1.0 differ."""
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()[:16]
