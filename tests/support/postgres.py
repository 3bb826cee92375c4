"""A throw-away PostgreSQL cluster."""

import os
import shutil
import subprocess
import tempfile
import uuid
from pathlib import Path

from tests.support.processes import free_port, program


class Postgres:
    def __init__(self):
        debian = sorted(Path("/usr/lib/postgresql").glob("*/bin"))
        self.programs = Path(program("initdb", *debian)).resolve().parent
        self.port = free_port()
        # PostgreSQL refuses to run as root, and no other user can enter root's tmp_path.
        self.user = "nobody" if os.geteuid() == 0 else None
        self.home = Path(tempfile.mkdtemp(prefix="lusnode-postgres-"))
        if self.user:
            shutil.chown(self.home, self.user)
        self._run("initdb", "-D", "data", "-U", "postgres", "-A", "trust", "-E", "UTF8", "-N")

    def start(self):
        options = f"-p {self.port} -h 127.0.0.1 -k '' -c fsync=off"
        self._run("pg_ctl", "start", "-D", "data", "-l", "log", "-w", "-o", options)
        return self

    def stop(self):
        self._run("pg_ctl", "stop", "-D", "data", "-m", "immediate", "-w")

    def remove(self):
        self.stop()
        shutil.rmtree(self.home)

    def new_database(self):
        name = f"test_{uuid.uuid4().hex}"
        self._run("createdb", "-h", "127.0.0.1", "-p", str(self.port), "-U", "postgres", name)
        return f"postgresql://postgres@127.0.0.1:{self.port}/{name}"

    def _run(self, name, *arguments):
        result = subprocess.run(
            [self.programs / name, *arguments],
            cwd=self.home,
            user=self.user,
            capture_output=True,
            text=True,
            timeout=120,
        )
        assert result.returncode == 0, result.stdout + result.stderr
