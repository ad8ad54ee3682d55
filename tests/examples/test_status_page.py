"""The server's own status page. It is here because it needs the browser."""
import shutil
from pathlib import Path

from support.programs import output_of
from support.web import gyre_with_http


def test_the_status_page_in_a_browser():
    with gyre_with_http(shards=2) as server:
        server.control("EVAL", "return redis.error_reply('<img/src=x> broken')", 0)
        server.control("NO.SUCH")
        output_of("node", Path(__file__).with_name("status_page.js"),
                  env={"PAGE": f"http://127.0.0.1:{server.http_port}/", "PORT": server.port,
                       "CHROMIUM": shutil.which("chromium")})
