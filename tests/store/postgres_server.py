"""A throwaway PostgreSQL server from the installed binaries, on a socket in its own folder."""

import itertools
import os
import shutil
import subprocess
import tempfile
from pathlib import Path
from urllib.parse import quote


def find_binaries():
    """The folder that holds initdb, or None."""
    installed = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"))
    found = installed[-1] if installed else shutil.which("initdb")
    return Path(found).resolve().parent if found else None


class PostgresServer:
    """Any user but ``ratchet`` needs a password."""

    def __init__(self, binaries):
        self._binaries = binaries
        self._user = "nobody" if os.geteuid() == 0 else None  # the server refuses to run as root
        self._numbers = itertools.count()
        self.folder = Path(tempfile.mkdtemp(prefix="ratchet-pg-"))
        if self._user:
            shutil.chown(self.folder, self._user)
        self._run("initdb", "--no-sync", "--username=ratchet", "--encoding=UTF8", "--locale=C")
        rules = "local all ratchet trust\nlocal all all scram-sha-256\n"
        (self.folder / "data" / "pg_hba.conf").write_text(rules)
        self.start()

    def start(self, *settings):
        settings = ("listen_addresses=", f"unix_socket_directories={self.folder}", *settings)
        options = " ".join(f"-c {setting}" for setting in settings)
        self._run("pg_ctl", "start", "--wait", "--log=log", f"--options=-p 5432 {options}")

    def stop(self, mode="fast"):
        """The mode ``immediate`` is a crash."""
        self._run("pg_ctl", "stop", "--wait", f"--mode={mode}")

    def close(self):
        self.stop("immediate")
        shutil.rmtree(self.folder)

    def address(self, user="ratchet"):
        return f"postgresql://{user}@/postgres?port=5432&host={quote(str(self.folder))}"

    def new_store(self):
        """The address of an empty schema."""
        import psycopg

        schema = f"store{next(self._numbers)}"
        with psycopg.connect(self.address(), autocommit=True) as connection:
            connection.execute(f"CREATE SCHEMA {schema}")
        return f"{self.address()}&options=-csearch_path%3D{schema}"

    def _run(self, program, *words):
        command = [self._binaries / program, "--pgdata=data", *words]
        done = subprocess.run(command, cwd=self.folder, user=self._user, capture_output=True)
        assert done.returncode == 0, done.stderr.decode()
