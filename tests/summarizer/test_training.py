"""`train` and `evaluate` from end to end, for a few steps: the plumbing, not the accuracy."""

import numpy as np
import pytest
import torch
from typer.testing import CliRunner

from dicom_node.cli import app
from dicom_node.reading import write_cine
from summarizer.bundle import Bundle
from summarizer.networks.frame_net import SEVERITY
from summarizer.networks.policy import Policy
from summarizer.simulator import simulate
from summarizer.training.reinforce import Pools, policy_schedule, train_policy
from summarizer.training.synthetic import simulated_footage

QUICK = "--simulated-stills 12 --simulator-steps 2 --medaug-steps 1 --real-steps 2 --policy-steps 1"


def lusnode(*words):
    result = CliRunner().invoke(app, [str(word) for word in words], catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


@pytest.fixture(scope="module")
def manifest(tmp_path_factory):
    folder = tmp_path_factory.mktemp("loops")
    lines = ["file,group,fold,severity"]
    for seed in range(4):
        write_cine(
            simulate(seed, seconds=0.5, size=(150, 200), severity=seed), folder / f"{seed}.dcm"
        )
        lines.append(f"{seed}.dcm,patient-{seed},{seed % 2},{seed}")
    (folder / "clips.csv").write_text("\n".join(lines))
    return folder / "clips.csv"


def test_a_run_resumes_to_the_same_model_and_is_measured_only_out_of_fold(manifest, tmp_path):
    methods = ["--medaug", "same-loop", "--masks", "mutual-information"]
    identities = []
    for _ in range(2):
        lusnode("train", manifest, "--out", tmp_path, *QUICK.split(), *methods)
        identities.append(Bundle.load(tmp_path / "model").identity)
    assert identities[0] == identities[1]

    assert "severity, Spearman | 4 |" in lusnode("evaluate", manifest, "--run", tmp_path)
    without_fold = lusnode("evaluate", manifest, "--model", tmp_path / "without-fold-0")
    assert "Left out: 2 loops" in without_fold
    assert "would flatter it" in lusnode("evaluate", manifest, "--model", tmp_path / "model")


def test_an_unreadable_loop_is_named(tmp_path):
    (tmp_path / "broken.mp4").write_text("not a video")
    (tmp_path / "clips.csv").write_text("file,group\nbroken.mp4,a\n")
    words = ["train", str(tmp_path / "clips.csv"), "--out", str(tmp_path)]
    result = CliRunner().invoke(app, words, catch_exceptions=False)
    assert result.exit_code == 1
    assert "broken.mp4" in result.stderr


def test_reinforce_teaches_the_policy_to_prefer_unhealthy_frames(analyser, tmp_path):
    torch.manual_seed(0)
    policy, pools = Policy(), Pools(analyser.runner, simulated_footage(8), 8)
    train_policy(policy, pools, policy_schedule(15, 0), tmp_path / "policy", ("clsf",))
    latents = np.concatenate([seen.latents for seen in pools.simulated])
    severity = np.concatenate([seen.logits[:, SEVERITY].mean(axis=1) for seen in pools.simulated])
    keep = policy(torch.from_numpy(latents)[None])[0].detach().numpy()
    assert np.corrcoef(keep, severity)[0, 1] > 0.6
