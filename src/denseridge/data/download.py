"""Download FRED-MD vintages into a cache."""

import hashlib
import os
import re
from contextlib import suppress
from pathlib import Path

import pandas as pd

from denseridge.data import fred_site
from denseridge.data.reader import parse_panel_bytes
from denseridge.data.settings import ReaderSettings
from denseridge.data.source import MAX_BYTES, check_size, read_source
from denseridge.errors import InputError
from denseridge.files import write_atomically

PAPER_VINTAGE = "2021-09"
PAPER_SHA256 = "e6b327a011edead091064e9f30ea17a0ef8694cc939852451084679cbd6e3127"
KNOWN_SHA256 = {PAPER_VINTAGE: PAPER_SHA256}

TIMEOUT_SECONDS = 30
# The publication lag is usually two months; a government shutdown can add two or three.
MAX_CURRENT_LAG_MONTHS = 6


def fetch(vintage: str = PAPER_VINTAGE) -> Path:
    """Return the path of a FRED-MD vintage's cached CSV file, downloading it if necessary.

    The environment variable DENSERIDGE_CACHE overrides the cache directory, and
    DENSERIDGE_FRED_URL overrides the URL of the St. Louis Fed's site.

    Parameters
    ----------
    vintage : str, default '2021-09'
        A month from 1999-08 on, as 'YYYY-MM', or 'current', which is downloaded each time.

    Returns
    -------
    Path
        A file that `read_panel` reads.

    References
    ----------
    McCracken and Ng (2016), FRED-MD: a monthly database for macroeconomic research.

    Examples
    --------
    >>> fetch("2021-09").name  # doctest: +SKIP
    '2021-09.csv'
    """
    if not re.fullmatch(r"current|\d{4}-(0[1-9]|1[0-2])", vintage):
        raise InputError(f"vintage must be 'current' or a month such as 2021-09, got '{vintage}'.")
    cache_directory = _get_cache_directory() / "fred-md"
    path = cache_directory / f"{vintage}.csv"
    if vintage != "current" and path.is_file():
        with suppress(InputError):
            _validate_vintage(path.read_bytes(), vintage)
            return path
    for archive_path in cache_directory.glob("*.zip"):
        if fred_site.is_archive_for_vintage(archive_path.name, vintage):
            with suppress(InputError):
                return _write_cache_file(path, _extract_vintage(archive_path, vintage))

    landing_page, linked_urls, failures = fred_site.get_site_urls()[0], [], []
    try:
        page_html = _download_bytes(landing_page).decode(errors="replace")
        linked_urls = fred_site.extract_linked_urls(page_html, vintage)
    except InputError as error:
        failures.append(f"  {landing_page}: {error}\n")
    for url in dict.fromkeys(linked_urls + fred_site.get_known_urls(vintage)):
        try:
            return _write_cache_file(path, _download_vintage(url, vintage, cache_directory))
        except InputError as error:
            failures.append(f"  {url}: {error}\n")
    cached_file_hint = (
        f" An earlier download is at {path}." if vintage == "current" and path.exists() else ""
    )
    raise InputError(
        f"Could not download FRED-MD {vintage}.\n{''.join(failures)}"
        f"Get the CSV file, or the zip of historical vintages, from {fred_site.LANDING_PAGE} and "
        "pass it as data.path=FILE (for run) or as FILE (for forecast and calibrate)."
        f"{cached_file_hint}"
    )


def _get_cache_directory() -> Path:
    if configured_directory := os.environ.get("DENSERIDGE_CACHE"):
        return Path(configured_directory).expanduser()
    import platformdirs

    return Path(platformdirs.user_cache_dir("denseridge"))


def _write_cache_file(path: Path, content: bytes) -> Path:
    with write_atomically(path) as temporary_path:
        temporary_path.write_bytes(content)
    return path


def _download_vintage(url: str, vintage: str, cache_directory: Path) -> bytes:
    """Return the vintage's content from `url`. A zip is cached for its other vintages."""
    content, name = _download_bytes(url), fred_site.get_file_name(url)
    if not name.endswith(".zip"):
        return _validate_vintage(content, vintage)
    if not content.startswith(b"PK"):
        raise InputError("the response is not a zip; the URL may have moved.")
    return _extract_vintage(_write_cache_file(cache_directory / name, content), vintage)


def _extract_vintage(archive_path: Path, vintage: str) -> bytes:
    try:
        return _validate_vintage(read_source(archive_path, vintage)[1], vintage)
    except InputError:
        archive_path.unlink(missing_ok=True)  # a later download may be corrected
        raise


def _download_bytes(url: str) -> bytes:
    import requests

    content = bytearray()
    try:
        with requests.get(url, timeout=TIMEOUT_SECONDS, stream=True) as response:
            response.raise_for_status()
            for chunk in response.iter_content(2**20):
                content += chunk
                check_size(len(content), 4 * MAX_BYTES)
    except requests.HTTPError as error:
        status = getattr(error.response, "status_code", "an error")
        raise InputError(f"the server returned {status}; the URL may have moved.") from error
    except requests.RequestException as error:
        raise InputError(
            f"no connection, or a broken connection ({type(error).__name__})."
        ) from error
    return bytes(content)


def _validate_vintage(content: bytes, vintage: str) -> bytes:
    """Return `content`, or raise InputError if it is not a valid file for `vintage`."""
    if b"sasdate" not in content[:20].lower():
        raise InputError("the response is not a FRED-MD file; the URL may have moved.")
    if expected_hash := KNOWN_SHA256.get(vintage):
        if (actual_hash := hashlib.sha256(content).hexdigest()) != expected_hash:
            raise InputError(f"the file's SHA-256 is {actual_hash}, expected {expected_hash}.")
        return content
    check_size(len(content))
    panel = parse_panel_bytes(f"{vintage}.csv", content, ReaderSettings())
    if panel.periods_per_year != 12:
        raise InputError("the data are quarterly, so the file is not FRED-MD.")
    last_period = panel.values.index[-1]
    if vintage == "current" and last_period + MAX_CURRENT_LAG_MONTHS < pd.Period.now("M"):
        raise InputError(f"the data end in {last_period}, so the file is not the current vintage.")
    return content
