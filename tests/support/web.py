"""A server with http-port, and requests to it."""
import contextlib
import http.client

from support.client import PATIENCE_S
from support.server import Gyre, reserve_port


def request(port, path, method="GET", host="127.0.0.1", **headers):
    """The response, with its body in `text`."""
    with contextlib.closing(http.client.HTTPConnection(host, port, timeout=PATIENCE_S)) as connection:
        connection.request(method, path, headers=headers)
        response = connection.getresponse()
        response.text = response.read().decode()
        return response


@contextlib.contextmanager
def gyre_with_http(*flags, **options):
    with reserve_port() as holder, Gyre("--http-port", holder.getsockname()[1], *flags, **options) as server:
        server.http_port = holder.getsockname()[1]
        yield server
