"""DCMTK's programs, as a scanner and as a simple PACS."""

import subprocess

from tests.support.processes import PEER_ENVIRONMENT, Server, free_port, program


class Dcmtk:
    path = staticmethod(program)

    def run(self, name, *arguments, check=True, timeout=120):
        result = subprocess.run(
            [program(name), *map(str, arguments)],
            capture_output=True,
            text=True,
            errors="replace",
            timeout=timeout,
            env=PEER_ENVIRONMENT,
        )
        assert not check or result.returncode == 0, result.stdout + result.stderr
        return result

    def store(self, port, *files, called="LUSNODE", calling="US_ED1", check=True):
        """Send files over one association, each in the syntax that it has."""
        titles = ["-aet", calling, "-aec", called]
        options = ["--verbose", "--decompress-never", "--no-uid-checks"]
        result = self.run("dcmsend", *titles, *options, "127.0.0.1", port, *files, check=check)
        # dcmsend exits with 0 whatever the statuses were.
        output = result.stdout + result.stderr
        stored = output.count("Received C-STORE Response (Success)")
        assert not check or stored == len(files), output
        return result


class StoreScp(Server):
    """Keeps each data set exactly as it came. Without options, it takes every known syntax."""

    ae_title = "PACS"

    def __init__(self, home, *options, port=None):
        port = port or free_port()
        self.folder = home / "received"
        self.folder.mkdir(parents=True)
        command = [program("storescp"), "-aet", self.ae_title, "-od", self.folder, "+B"]
        super().__init__([*command, *(options or ["+xa"]), port], port, home / "storescp.log")

    def files(self):
        return sorted(self.folder.iterdir())
