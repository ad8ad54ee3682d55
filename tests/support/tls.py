"""Fresh certificates, made by the openssl program and removed when the process ends."""
import atexit
import functools
import shutil
import ssl
import subprocess
import tempfile
from pathlib import Path
from typing import NamedTuple

NEW_KEY = ("-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:prime256v1")


class Identity(NamedTuple):
    certificate: Path
    key: Path


class Authority:
    def __init__(self, name="Test authority"):
        self.directory = Path(tempfile.mkdtemp(prefix="gyre-certificates-"))
        atexit.register(shutil.rmtree, self.directory, ignore_errors=True)
        self.own = self.make(name, "-noenc", "-addext", "keyUsage=keyCertSign")

    def make(self, name, *options):
        folder = Path(tempfile.mkdtemp(dir=self.directory))
        made = Identity(folder / "certificate.pem", folder / "key.pem")
        subprocess.run(["openssl", "req", "-x509", "-days", "2", "-subj", f"/CN={name}", *NEW_KEY,
                        "-out", made.certificate, "-keyout", made.key, *options],
                       check=True, capture_output=True)
        return made

    @functools.cache
    def issue(self, name, password=None):
        """For a server on 127.0.0.1, or for a client."""
        return self.make(name, *(["-passout", f"pass:{password}"] if password else ["-noenc"]),
                         "-CA", self.own.certificate, "-CAkey", self.own.key,
                         "-addext", "basicConstraints=CA:FALSE", "-addext", "subjectAltName=IP:127.0.0.1")

    def server_flags(self):
        certificate, key = self.issue("server")
        return ["--tls-cert-file", certificate, "--tls-key-file", key,
                "--tls-ca-cert-file", self.own.certificate]

    def client_context(self, name="client"):
        """It trusts this authority, and presents a certificate with this name unless that is None."""
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        context.load_verify_locations(self.own.certificate)
        if name:
            context.load_cert_chain(*self.issue(name))
        return context


@functools.cache
def authority():
    """The one that all servers with tls=True share, so they trust each other."""
    return Authority()
