"""Delivery of files to a destination of any kind, with an outcome for each file."""

from collections.abc import Sequence
from pathlib import Path

from dicom_node.network.errors import describe
from dicom_node.network.sending import cstore, folder, stow
from dicom_node.network.sending.outcomes import Outcome, State
from dicom_node.network.sending.outgoing import Outgoing
from dicom_node.settings import Destination, DicomDestination, WebDestination


def send(destination: Destination, paths: Sequence[Path], *, ae_title: str) -> list[Outcome]:
    """One outcome for each path, in their order. No fault of the destination's is raised."""
    outcomes = {}
    files = []
    for path in dict.fromkeys(paths):
        try:
            files.append(Outgoing.open(path))
        except FileNotFoundError:
            outcomes[path] = Outcome(path, State.REFUSED, "the file is missing from the spool")
        except OSError as error:
            outcomes[path] = Outcome(path, State.LATER, f"cannot read the file: {error.strerror}")
        except Exception:  # pydicom raises all kinds at a damaged file
            outcomes[path] = Outcome(path, State.REFUSED, "the file in the spool is damaged")

    if isinstance(destination, DicomDestination):
        attempts = cstore.deliver(destination, files, ae_title)
    elif isinstance(destination, WebDestination):
        attempts = stow.deliver(destination, files)
    else:
        attempts = folder.deliver(destination, files)
    cause = ""
    try:
        for outcome in attempts:
            outcomes[outcome.path] = outcome
    except OSError as error:
        cause = describe(error)
    return [outcomes.get(path) or Outcome(path, State.UNREACHABLE, cause) for path in paths]
