"""Orthanc, with its DICOMweb plug-in."""

import json
from pathlib import Path

import httpx
import pytest

from tests.support.processes import Server, free_port, is_listening, program

DICOMWEB_PLUGIN = Path("/usr/share/orthanc/plugins/libOrthancDicomWeb.so")


class Orthanc(Server):
    ae_title = "PACS"

    def __init__(self, home, **configuration):
        """`configuration` takes Orthanc's own option names."""
        executable = program("Orthanc")
        if not DICOMWEB_PLUGIN.exists():
            pytest.skip("orthanc-dicomweb is not installed")
        home.mkdir(parents=True, exist_ok=True)
        configuration = {
            "StorageDirectory": str(home / "storage"),
            "IndexDirectory": str(home / "storage"),
            "DicomAet": self.ae_title,
            "DicomPort": free_port(),
            "HttpPort": free_port(),
            "RemoteAccessAllowed": False,
            "AuthenticationEnabled": False,
            "SyncStorageArea": False,
            "Plugins": [str(DICOMWEB_PLUGIN)],
            **configuration,
        }
        path = home / "orthanc.json"
        path.write_text(json.dumps(configuration))
        super().__init__([executable, path], configuration["HttpPort"], home / "orthanc.log")
        self.dicom_port = configuration["DicomPort"]
        self.url = f"http://127.0.0.1:{self.port}"
        self.dicomweb_url = f"{self.url}/dicom-web"
        self.http = httpx.Client(base_url=self.url, timeout=60, trust_env=False)

    def is_ready(self):
        return is_listening(self.port) and is_listening(self.dicom_port)

    def get(self, path):
        return self.http.get(path).raise_for_status().json()

    def post(self, path, json):
        return self.http.post(path, json=json).raise_for_status().json()

    def put(self, path, json):
        self.http.put(path, json=json).raise_for_status()

    def instances(self):
        """Orthanc's IDs of everything that it holds."""
        return self.get("/instances")

    def download(self, instance):
        return self.http.get(f"/instances/{instance}/file").raise_for_status().content

    def upload(self, path):
        return self.http.post("/instances", content=path.read_bytes()).raise_for_status().json()

    def empty(self):
        for patient in self.get("/patients"):
            self.http.delete(f"/patients/{patient}").raise_for_status()
