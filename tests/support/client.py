"""A client that hides nothing: no retries, no handshake, and errors are values."""
import select
import socket
import ssl
import time

from support import resp

PATIENCE_S = 30


class Client:
    def __init__(self, address, tls=None, **tls_options):
        """The address is (host, port), or the path of a Unix socket. `tls` is an ssl.SSLContext."""
        if isinstance(address, tuple):
            self.socket = socket.create_connection(address, PATIENCE_S)
            self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        else:
            self.socket = socket.socket(socket.AF_UNIX)
            self.socket.settimeout(PATIENCE_S)
            self.socket.connect(str(address))
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_hostname=address[0], **tls_options)
        self.stream = self.socket.makefile("rb")

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()

    def close(self):
        self.stream.close()
        self.socket.close()

    def write(self, data):
        self.socket.sendall(data)

    def send(self, *argv):
        self.write(resp.encode(argv))

    def send_all(self, commands):
        self.write(b"".join(map(resp.encode, commands)))

    def read(self):
        return resp.decode(self.stream)

    def __call__(self, *argv):
        self.send(*argv)
        return self.read()

    def pipeline(self, commands):
        commands = list(commands)
        self.send_all(commands)
        return [self.read() for _ in commands]

    def has_input(self, within_s=0.0):
        """Whether a reply has begun to arrive, or the server has hung up."""
        self.socket.setblocking(False)
        try:
            if self.stream.peek(1):
                return True
        except ssl.SSLWantReadError:
            pass
        finally:
            self.socket.settimeout(PATIENCE_S)
        poller = select.poll()
        poller.register(self.socket, select.POLLIN)
        return bool(poller.poll(within_s * 1000))

    def read_to_end(self):
        """The bytes that arrive before the server hangs up."""
        pieces = []
        try:
            while piece := self.stream.read1(1 << 20):
                pieces.append(piece)
        except ConnectionResetError:
            pass
        return b"".join(pieces)

    def info(self, section="default"):
        lines = self("INFO", section).decode().splitlines()
        return dict(line.split(":", 1) for line in lines if ":" in line)


def eventually(condition, within_s=PATIENCE_S):
    """Waits until condition() is true, and returns its value."""
    deadline, pause = time.monotonic() + within_s, 0.001
    while not (value := condition()):
        assert time.monotonic() < deadline, f"still false after {within_s} s"
        time.sleep(pause)
        pause = min(pause * 1.5, 0.05)
    return value
