"""The URLs of the FRED-MD vintages on the St. Louis Fed's site."""

import html
import os
import re
from contextlib import suppress
from urllib.parse import urljoin, urlsplit

from denseridge.data.source import is_revised, parse_vintage

LANDING_PAGE = "https://www.stlouisfed.org/research/economists/mccracken/fred-databases"
BASE_URL = "https://www.stlouisfed.org/-/media/project/frbstl/stlouisfed/research/fred-md/"
ARCHIVE_NAME = "historical-vintages-of-fred-md-2015-01-to-2025-12.zip"
OLD_ARCHIVE_NAME = "historical_fred-md.zip"
_OLD_ARCHIVE_RANGE = ["1999-08", "2014-12"]
_VINTAGE_FILE_PATTERN = re.compile(r"(fred-md[-_])?\d{4}(-rev)?[-m]\d\d(-md)?(-rev\w*)?\.csv")


def get_site_urls() -> tuple[str, str]:
    """Return the landing page's URL and the files' base URL. For a mirror they are equal."""
    mirror_url = os.environ.get("DENSERIDGE_FRED_URL", "").rstrip("/")
    return (f"{mirror_url}/", f"{mirror_url}/") if mirror_url else (LANDING_PAGE, BASE_URL)


def get_file_name(url: str) -> str:
    return urlsplit(url).path.rsplit("/", 1)[-1].lower()


def is_archive_for_vintage(name: str, vintage: str) -> bool:
    """Return whether `name` is the file name of a FRED-MD zip whose range includes `vintage`."""
    vintage_range = (
        _OLD_ARCHIVE_RANGE if name == OLD_ARCHIVE_NAME else re.findall(r"\d{4}-\d\d", name)
    )
    is_archive = re.fullmatch(r"[\w-]*fred-md[\w-]*\.zip", name) is not None
    return (
        is_archive and len(vintage_range) == 2 and vintage_range[0] <= vintage <= vintage_range[1]
    )


def extract_linked_urls(page_html: str, vintage: str) -> list[str]:
    """Return the URLs in `page_html` that may contain `vintage`, in order of preference."""
    name_by_url = {}
    for link in re.findall(r"""href\s*=\s*["']([^"']+)["']""", page_html, re.IGNORECASE):
        with suppress(ValueError):  # a malformed link
            url = urljoin(get_site_urls()[0], html.unescape(link))
            if "/quarterly/" not in urlsplit(url).path.lower():
                name_by_url[url] = get_file_name(url)
    vintage_by_url = {
        url: parse_vintage(name)
        for url, name in name_by_url.items()
        if _VINTAGE_FILE_PATTERN.fullmatch(name)
    }
    # The link labelled current.csv leads to the newest dated file.
    requested_vintage = (
        max(filter(None, vintage_by_url.values()), default="") if vintage == "current" else vintage
    )
    file_urls = [url for url in vintage_by_url if vintage_by_url[url] == requested_vintage]
    revision_urls = [url for url in file_urls if is_revised(name_by_url[url])]
    archive_urls = [url for url in name_by_url if is_archive_for_vintage(name_by_url[url], vintage)]
    return (
        revision_urls
        + archive_urls
        + file_urls
        + [url for url in name_by_url if name_by_url[url] == f"{vintage}.csv"]
    )


def get_known_urls(vintage: str) -> list[str]:
    """Return the hard-coded fallback URLs for `vintage`."""
    if vintage == "current":
        names = ["monthly/current.csv"]
    else:
        names = [
            name
            for name in (ARCHIVE_NAME, OLD_ARCHIVE_NAME)
            if is_archive_for_vintage(name, vintage)
        ]
        names += [f"monthly/{vintage.replace('-', '-rev-')}-md.csv", f"monthly/{vintage}-md.csv"]
    return [get_site_urls()[1] + name for name in names]
