import json
import subprocess
import sys

SCRIPT = """
import logging, sys, warnings
from dicom_node.logs import configure_logging
from dicom_node.settings import LogSettings

configure_logging(LogSettings(format=sys.argv[1]))
name = "Doe^Jane"
logging.getLogger("pydicom.valuerep").error("Invalid value %s", name)
warnings.warn(f"Invalid value {name}")
log = logging.getLogger("dicom_node.example")
log.debug("Too quiet")
log.info("Refused %s", "EVIL\\nforged line", extra={"job": "abc"})
try:
    int(name)
except ValueError:
    log.exception("Failed")
"""


def logged(form):
    command = [sys.executable, "-c", SCRIPT, form]
    output = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    assert "Doe" not in output
    return output.splitlines()


def test_json_lines_carry_fields_and_no_header_values():
    refused, failed = map(json.loads, logged("auto"))
    assert (refused["level"], refused["job"]) == ("info", "abc")
    assert failed["error"] == "ValueError"
    assert failed["trace"][0].endswith("<module>")


def test_a_peer_cannot_forge_a_text_line():
    refused, _ = logged("text")
    assert refused.endswith("Refused EVIL forged line job=abc")
