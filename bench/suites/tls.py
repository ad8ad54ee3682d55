"""TLS 1.3, with X25519, AES-256-GCM and a P-256 certificate."""
from harness import Case, Custom, Load, Peer, Sample, Speed, Trial, fill
from suites.engine import GET, SET, STRINGS

CLIENTS = 1000
LARGE = (fill("SET big:{seq:2048} {bytes:65536}", 2048, pipeline=2),)


def idle_connections(trial: Trial) -> Sample:
    server = trial.server
    with server.load(Load((), connections=10, tls=True)):
        resident, cpu = server.resident_bytes(), server.cpu_seconds()
        with server.load(Load((), connections=CLIENTS, tls=True)):
            return Sample((server.resident_bytes() - resident) / CLIENTS / 1024,
                          {"CPU µs to connect": (server.cpu_seconds() - cpu) / CLIENTS * 1e6})


CASES: list[Case] = [
    Speed("GET, pipeline 64", Load(GET, tls=True), data=STRINGS, target=Peer(2)),
    Speed("SET, pipeline 64", Load(SET, tls=True), data=STRINGS, target=Peer(2)),
    Speed("GET, pipeline 16", Load(GET, pipeline=16, tls=True), data=STRINGS, target=Peer(2)),
    Speed("GET, no pipeline", Load(GET, pipeline=1, tls=True), data=STRINGS, target=Peer(1)),
    Speed("GET and SET, 64 KB values",
          Load(("GET big:{rand:2048}", "SET big:{rand:2048} {bytes:65536}"), 16, pipeline=2, tls=True),
          data=LARGE, target=Peer(1)),
    Custom("an idle connection", idle_connections, unit="KB", target=Peer(1), rounds=1),
]
