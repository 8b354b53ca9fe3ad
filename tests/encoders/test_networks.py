"""The networks against `transformers`, which gave the numbers below for the same tiny weights."""

import numpy as np
import pytest
from scipy.stats import norm

from gmmstudio.encoders import whisper
from gmmstudio.encoders.dinov2 import Dinov2
from gmmstudio.encoders.sam import Sam
from gmmstudio.encoders.transformer import gelu
from gmmstudio.support.errors import Cancelled
from gmmstudio.support.task import UNWATCHED, Task
from tests.encoders import tiny

DINOV2 = [0.377, -1.6871, 0.285, -0.0848, 1.8893, 0.0221, 0.55]
WHISPER = [
    [0.4339, -0.9266, 0.257, 0.6665, -0.0964, -0.444],
    [1.9735, -2.2996, 0.7662, 1.2746, -0.5596, 0.7329],
]
SAM = {
    "points": (
        [(40, 90), (200, 30)],
        [1, 0],
        [-1.352, -0.5302, -0.1922, 1.6988, 0.9962, -1.0383, -0.8309],
        [0.6017, 0.6532, 0.4654],
    ),
    "box": (
        [(20, 30), (150, 220)],
        [2, 3],
        [-1.5462, -0.4951, -0.3694, 1.6943, 1.0433, -0.8488, -0.2261],
        [0.5941, 0.6494, 0.4727],
    ),
}


def noise(*shape, draw="rand"):
    return getattr(np.random.RandomState(1), draw)(*shape)


def encoded_strip(task=UNWATCHED):
    """Its positions are shrunk one way and enlarged the other, and its tokens make two parts."""
    rgb = noise(3 * 14, 120 * 14, 3).astype(np.float32)
    return Dinov2(tiny.dinov2_tensors()).encode(rgb, task)


def test_dinov2_agrees_with_transformers():
    patches = encoded_strip()
    assert patches.shape == (3, 120, tiny.WIDTH)
    np.testing.assert_allclose(patches.ravel()[::7001], DINOV2, atol=2e-4)


def test_whisper_agrees_with_transformers_from_the_samples_on():
    samples = noise(480_000, draw="randn") * np.sin(np.arange(480_000) / 999) ** 8
    log_mel = whisper.log_mel(np.pad(samples.astype(np.float32), 200, "reflect"))[:-1]
    vectors = whisper.Whisper(tiny.whisper_tensors()).encode(log_mel, UNWATCHED)
    blocks = [block.ravel()[::38001] for block in np.hsplit(vectors, 2)]
    np.testing.assert_allclose(blocks, WHISPER, atol=2e-4)


@pytest.mark.parametrize("prompt", SAM)
def test_sam_agrees_with_transformers(prompt):
    """At this size the third stage has whole windows and padded ones."""
    network, (points, roles, logits, quality) = Sam(tiny.sam_tensors()), SAM[prompt]
    embedding = network.encode(noise(256, 256, 3).astype(np.float32), UNWATCHED)
    places = (np.array([points, points]) + 0.5) / 256
    masks = network.decode([embedding] * 2, places, np.array([roles, roles]))
    np.testing.assert_allclose(masks.logits[1, 1:].ravel()[::2001], logits, atol=2e-4)
    np.testing.assert_allclose(masks.quality[1, 1:], quality, atol=2e-4)


def test_the_number_of_threads_changes_no_bit(monkeypatch):
    results = []
    for threads in "12":
        monkeypatch.setenv("GMMSTUDIO_THREADS", threads)
        results.append(encoded_strip())
    np.testing.assert_array_equal(*results)


def test_encoding_can_be_cancelled_between_blocks():
    task = Task(lambda fraction, message: task.cancel())
    with pytest.raises(Cancelled):
        encoded_strip(task)


def test_gelu_is_exact_far_into_both_tails():
    values = np.append(np.linspace(-12, 12, 2001), [-1e6, 1e6]).astype(np.float32)
    np.testing.assert_allclose(gelu(values[None].copy())[0], values * norm.cdf(values), atol=1e-5)
