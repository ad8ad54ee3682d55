import os
import pwd
import shutil
import tempfile
from pathlib import Path

import pytest


class User:
    """The one who runs the tests, or nobody if that is root."""

    def __init__(self, home):
        self.home = home
        self.entry = pwd.getpwuid(os.geteuid()) if os.geteuid() else pwd.getpwnam("nobody")
        self.options = {"user": self.entry.pw_uid, "group": self.entry.pw_gid, "extra_groups": []} \
            if os.geteuid() == 0 else {}

    def own(self, folder):
        folder.mkdir(exist_ok=True)
        for path in folder, *folder.rglob("*"):
            os.chown(path, self.entry.pw_uid, self.entry.pw_gid, follow_symlinks=False)
        return folder


@pytest.fixture(scope="session")
def user():
    """With a home outside the checkout. Other users cannot enter pytest's own folders."""
    home = Path(tempfile.mkdtemp(prefix="gyre-install-"))
    ordinary = User(home)
    ordinary.own(home)
    yield ordinary
    shutil.rmtree(home)
