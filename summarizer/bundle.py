"""A model bundle: a folder with `weights.safetensors` and `model.json`."""

import hashlib
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, JsonValue, ValidationError
from safetensors import SafetensorError
from safetensors.torch import load, save
from torch import nn

from summarizer.networks.frame_net import FrameNet
from summarizer.networks.policy import Policy
from summarizer.networks.runner import Readout
from summarizer.results import Finding, ModelIdentity
from summarizer.scoring import Calibration

SHIPPED = Path(__file__).parent / "weights"
_WEIGHTS, _CARD = "weights.safetensors", "model.json"


class BundleError(ValueError):
    pass


class Card(BaseModel, frozen=True, extra="forbid"):
    format: Literal[1] = 1
    name: str
    readout: Readout = ()
    calibration: Calibration
    findings: tuple[Finding, ...]  # those that are drawn
    provenance: dict[str, JsonValue]
    learnt_from: tuple[str, ...] = ()  # hashes of the files, so that they are never measured on
    out_of_fold: str = ""  # a Markdown table
    weights_sha256: str = ""


@dataclass(frozen=True)
class Bundle:
    net: FrameNet
    policy: Policy
    card: Card

    @property
    def identity(self) -> ModelIdentity:
        # The card holds the weights' hash, so this changes with either.
        digest = hashlib.sha256(self.card.model_dump_json().encode()).hexdigest()
        return ModelIdentity(self.card.name, digest)

    @classmethod
    def load(cls, folder: Path | None = None) -> "Bundle":
        folder = folder or SHIPPED
        try:
            card = Card.model_validate_json((folder / _CARD).read_bytes())
            weights = (folder / _WEIGHTS).read_bytes()
            if hashlib.sha256(weights).hexdigest() != card.weights_sha256:
                raise _unusable(folder, f"{_WEIGHTS} is damaged: its hash is not that in {_CARD}")
            bundle = cls(FrameNet().eval(), Policy().eval(), card)
            bundle._networks().load_state_dict(load(weights))
        except OSError as error:
            raise _unusable(folder, f"{error.filename}: {error.strerror}") from None
        except ValidationError as error:
            first = error.errors()[0]
            where = ".".join(map(str, first["loc"]))
            raise _unusable(folder, f"{_CARD} is damaged: {where} {first['msg']}") from None
        except (SafetensorError, RuntimeError):
            raise _unusable(folder, f"{_WEIGHTS} does not fit this version's networks") from None
        return bundle

    def save(self, folder: Path) -> None:
        tensors = self._networks().state_dict()
        weights = save({name: tensor.cpu().contiguous() for name, tensor in tensors.items()})
        card = self.card.model_copy(update={"weights_sha256": hashlib.sha256(weights).hexdigest()})
        folder.mkdir(parents=True, exist_ok=True)
        (folder / _WEIGHTS).write_bytes(weights)
        (folder / _CARD).write_text(card.model_dump_json(indent=2) + "\n", encoding="utf-8")

    def _networks(self) -> nn.ModuleDict:
        return nn.ModuleDict({"frames": self.net, "policy": self.policy})


def _unusable(folder: Path, cause: str) -> BundleError:
    return BundleError(
        f"The model in {folder} cannot be used: {cause}. "
        "Restore it, or set `model` to a folder that `lusnode train` made."
    )
