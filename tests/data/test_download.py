import hashlib
import io
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pandas as pd
import pytest

from denseridge.cli import main
from denseridge.data import PAPER_VINTAGE, download, fetch, fred_site
from denseridge.errors import InputError

OLD_CSV = b"sasdate,RPI\nTransform:,5\n1/1/1959,1\n2/1/1959,2\n"
NEW_CSV = OLD_CSV + b"3/1/1959,3\n"
MALFORMED_CSV = NEW_CSV.replace(b"sasdate,", b"sasdate,,")


def create_recent_csv(lag_months):
    months = pd.period_range(end=pd.Period.now("M") - lag_months, periods=3).strftime("%m/1/%Y")
    return b"sasdate,RPI\nTransform:,5\n" + "".join(f"{month},7\n" for month in months).encode()


def create_landing_page(*links):
    return "".join(f'<a class="file" href="{link}">current.csv</a>' for link in links).encode()


class FileRequestHandler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append(self.path)
        body = self.server.files.get(self.path[1:])
        self.send_response(404 if body is None else 200)
        self.send_header("Content-Length", str(len(body or b"") + self.server.missing_byte_count))
        self.end_headers()
        self.wfile.write(body or b"")

    def log_message(self, *args):
        pass


@pytest.fixture(autouse=True)
def server(tmp_path, monkeypatch):
    with HTTPServer(("127.0.0.1", 0), FileRequestHandler) as server:
        server.files, server.requests, server.missing_byte_count = {}, [], 0
        monkeypatch.setenv("DENSERIDGE_FRED_URL", f"http://127.0.0.1:{server.server_port}/")
        monkeypatch.setenv("DENSERIDGE_CACHE", str(tmp_path))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setitem(
            download.KNOWN_SHA256, PAPER_VINTAGE, hashlib.sha256(OLD_CSV).hexdigest()
        )
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def create_zip(members):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as zip_file:
        for name, content in members.items():
            zip_file.writestr(name, content)
    return buffer.getvalue()


def create_vintage_archive(paper_content):
    return create_zip({"vintages/2021-09.csv": paper_content, "vintages/2021-10.csv": NEW_CSV})


def test_archive_is_downloaded_once_for_all_its_vintages(server, capsys):
    server.files[fred_site.ARCHIVE_NAME] = create_vintage_archive(OLD_CSV)
    assert main(["fetch"]) == 0
    path = Path(capsys.readouterr().out.strip())
    assert path.read_bytes() == OLD_CSV
    assert fetch("2021-10").read_bytes() == NEW_CSV
    path.write_bytes(NEW_CSV)
    assert fetch(PAPER_VINTAGE).read_bytes() == OLD_CSV
    assert server.requests == ["/", f"/{fred_site.ARCHIVE_NAME}"]


def test_hash_mismatch_raises_input_error_and_is_not_cached(server):
    server.files[fred_site.ARCHIVE_NAME] = create_vintage_archive(NEW_CSV)
    with pytest.raises(InputError, match="SHA-256"):
        fetch()
    server.files[fred_site.ARCHIVE_NAME] = create_vintage_archive(OLD_CSV)
    assert fetch().read_bytes() == OLD_CSV


@pytest.mark.parametrize("vintage", ["2025-11", "2026-03"])
def test_recent_vintage_is_cached(server, vintage):
    server.files[f"monthly/{vintage}-md.csv"] = NEW_CSV
    assert fetch(vintage).read_bytes() == NEW_CSV
    server.files.clear()
    assert fetch(vintage).read_bytes() == NEW_CSV


def test_current_vintage_is_refetched_and_kept_after_truncated_download(server):
    for content in (create_recent_csv(3), create_recent_csv(2)):
        server.files["monthly/current.csv"] = content
        path = fetch("current")
        assert path.read_bytes() == content
    server.files["monthly/current.csv"], server.missing_byte_count = create_recent_csv(1), 10
    with pytest.raises(InputError, match=r"(?s)broken.*earlier download"):
        fetch("current")
    assert path.read_bytes() == create_recent_csv(2)


@pytest.mark.parametrize("response_body", [None, b"<html>We have a new site</html>"])
def test_moved_url_error_suggests_manual_download(server, tmp_path, response_body):
    server.files = {fred_site.ARCHIVE_NAME: response_body, "monthly/2021-09-md.csv": response_body}
    with pytest.raises(InputError, match=r"(?s)moved.*fred-databases.*data\.path=FILE"):
        fetch()
    assert not list(tmp_path.rglob("*.*"))


def test_connection_error_suggests_manual_download(server, capsys):
    server.shutdown()
    server.server_close()
    assert main(["fetch"]) == 2
    message = capsys.readouterr().err
    assert "no connection" in message and "data.path=FILE" in message


def test_invalid_vintage_sends_no_request(server):
    with pytest.raises(InputError, match="such as 2021-09"):
        fetch("2021/9")
    assert not server.requests


def test_current_is_the_newest_monthly_file_on_the_landing_page(server):
    links = ["m/2026-07-md.csv", "m/2026-08-md.csv", "/m/2026-rev-08-md.csv?lang=en&amp;v=1"]
    server.files = {
        "": create_landing_page(*links, "quarterly/2026-09.csv", "m/2026-09-qd.csv", "http://["),
        "m/2026-08-md.csv": create_recent_csv(3),
        "m/2026-rev-08-md.csv?lang=en&v=1": create_recent_csv(2),
        "monthly/current.csv": create_recent_csv(4),
    }
    assert fetch("current").read_bytes() == create_recent_csv(2)
    assert fetch("2026-08").read_bytes() == create_recent_csv(2)
    server.files[""] = create_landing_page("gone/2026-08-md.csv")
    assert fetch("current").read_bytes() == create_recent_csv(4)


def test_stale_current_file_raises_input_error(server, tmp_path):
    server.files["monthly/current.csv"] = create_recent_csv(7)
    with pytest.raises(InputError, match="not the current vintage"):
        fetch("current")
    assert not list(tmp_path.rglob("*.*"))


def test_unreadable_file_is_neither_cached_nor_returned(server, tmp_path):
    server.files["monthly/2026-08-md.csv"] = MALFORMED_CSV
    with pytest.raises(InputError, match=r"08-md\.csv: .*no row of names"):
        fetch("2026-08")
    assert not list(tmp_path.rglob("*.*"))
    server.files["monthly/2026-rev-08-md.csv"] = NEW_CSV
    fetch("2026-08").write_bytes(MALFORMED_CSV)
    assert fetch("2026-08").read_bytes() == NEW_CSV


def test_renamed_archive_and_old_archive_are_used(server):
    renamed_archive = "historical-vintages-of-fred-md-2015-01-to-2026-12.zip"
    server.files = {
        "": create_landing_page(renamed_archive.replace("-md-", "-qd-"), renamed_archive),
        renamed_archive: create_zip(
            {"2026-08-md.csv": MALFORMED_CSV, "2026-rev-08-md.csv": NEW_CSV}
        ),
        "historical_fred-md.zip": create_zip(
            {"Final/1999-08.csv": OLD_CSV, "Final/2014-12.csv": NEW_CSV}
        ),
    }
    assert fetch("2026-08").read_bytes() == NEW_CSV
    assert server.requests == ["/", f"/{renamed_archive}"]
    assert fetch("1999-08").read_bytes() == OLD_CSV
