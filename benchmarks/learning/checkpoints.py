"""The simulator stage's checkpoint, which has seen no patient, as a network to start from."""

from pathlib import Path

from safetensors.torch import load_file

from summarizer.networks.frame_net import FrameNet


def simulator_net(checkpoint: Path) -> FrameNet:
    net, saved = FrameNet(), load_file(checkpoint)
    net.load_state_dict({name: saved[f"module/{name}"] for name in net.state_dict()})
    return net
