"""Delivery by C-STORE."""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from pydicom.uid import UID, DeflatedExplicitVRLittleEndian
from pynetdicom import build_context
from pynetdicom.dimse_primitives import C_STORE

from dicom_node.network.errors import PeerError, describe
from dicom_node.network.protocol.association import MAX_CONTEXTS, Association, associate
from dicom_node.network.sending.outcomes import Outcome, State, from_status
from dicom_node.network.sending.outgoing import ConversionError, Outgoing
from dicom_node.settings import DicomDestination

Proposal = tuple[UID, UID]  # SOP class, transfer syntax


def deliver(
    destination: DicomDestination, files: Sequence[Outgoing], ae_title: str
) -> Iterator[Outcome]:
    """Over one association, unless a file breaks it: the others then get a new one."""
    waiting = deque(files)
    while waiting:
        proposals, count = _proposals(waiting)
        contexts = [build_context(*proposal) for proposal in proposals]
        timeout = destination.timeout_seconds
        with associate(destination, contexts, ae_title=ae_title, timeout=timeout) as association:
            for number in range(1, count + 1):
                file = waiting.popleft()
                try:
                    yield _store(association, file, message_id=number % 2**16)
                except ConversionError as error:
                    yield Outcome(file.path, State.REFUSED, str(error))
                    break
                except OSError as error:
                    yield Outcome(file.path, State.LATER, describe(error))
                    if association.link.stalled:
                        raise PeerError(association.link.fault) from error
                    break
            else:
                continue
            association.link.cut("a data set was left unfinished")


def accepted(association: Association) -> dict[Proposal, int]:
    """The ID of each context that the peer took."""
    return {
        (context.abstract_syntax, context.transfer_syntax[0]): context.context_id
        for context in association.accepted_contexts
        if context.abstract_syntax and context.context_id
    }


def _proposals(files: Iterable[Outgoing]) -> tuple[list[Proposal], int]:
    """A context for each syntax, so that the choice is ours, and how many files these serve."""
    proposals: dict[Proposal, None] = {}
    count = 0
    for file in files:
        wider = proposals | dict.fromkeys((file.identity.sop_class, each) for each in file.syntaxes)
        if len(wider) > MAX_CONTEXTS:
            break
        proposals, count = wider, count + 1
    return list(proposals), count


def _store(association: Association, file: Outgoing, message_id: int) -> Outcome:
    sop_class, own_syntax = file.identity.sop_class, file.identity.transfer_syntax
    request = C_STORE()
    request.MessageID = message_id
    request.Priority = 0  # medium
    request.AffectedSOPClassUID = sop_class
    request.AffectedSOPInstanceUID = file.identity.sop_instance
    contexts = accepted(association)
    cause = f"it accepts {sop_class.name} neither in {own_syntax.name} nor uncompressed"
    outcome = Outcome(file.path, State.REFUSED, cause)
    for syntax in file.syntaxes:
        if context_id := contexts.get((sop_class, syntax)):
            response = association.store(request, context_id, file.data_set(syntax), file.patience)
            outcome = from_status(file.path, response.Status)
            if syntax != own_syntax and not outcome.cause:
                outcome = replace(outcome, cause=f"sent as {syntax.name}")
            # Some archives agree to any syntax, and only then find that they cannot inflate.
            if not (outcome.state is State.REFUSED and syntax == DeflatedExplicitVRLittleEndian):
                break
    return outcome
