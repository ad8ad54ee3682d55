"""A primary that sends what the test tells it to."""
import socket

from support import rdb, resp
from support.client import PATIENCE_S

HISTORY = b"a" * 40


class FakePrimary:
    def __enter__(self):
        self.listener = socket.create_server(("127.0.0.1", 0))
        self.listener.settimeout(PATIENCE_S)
        self.address, self.link = self.listener.getsockname(), None
        return self

    def __exit__(self, *_):
        self.hang_up()
        self.listener.close()

    def hang_up(self):
        if self.link:
            self.stream.close()
            self.link.close()

    def accept(self):
        """Returns the replica's PSYNC."""
        self.hang_up()
        self.link, _ = self.listener.accept()
        self.link.settimeout(PATIENCE_S)
        self.link.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.stream = self.link.makefile("rb")
        while (command := resp.decode(self.stream))[0] != b"PSYNC":
            self.link.sendall(b"+OK\r\n")
        return command[1:]

    def sync(self, snapshot, stated_len=None):
        self.link.sendall(b"\n+FULLRESYNC %s 100\r\n\n$%d\r\n%s" % (HISTORY, stated_len or len(snapshot), snapshot))

    def send(self, *commands):
        self.link.sendall(b"".join(map(resp.encode, commands)))


def snapshot_of(*entries):
    data = b"REDIS0010" + b"".join(bytes([kind]) + rdb.strings(key) + value for kind, key, value in entries) + b"\xff"
    return data + rdb.checksum(data)
