"""The first blocks of Whisper's encoder (Radford et al. 2022): a vector for each 20 ms of sound."""

from collections.abc import Mapping
from functools import cache
from threading import Condition

import numpy as np
from cachetools import cached
from numpy.lib.stride_tricks import sliding_window_view

from gmmstudio.encoders import weights
from gmmstudio.encoders.transformer import Affine, Block, affine_in, gelu, loaded, through
from gmmstudio.support.arrays import Array, power_spectra
from gmmstudio.support.task import UNWATCHED, Task

RATE, WINDOW, HOP, BANDS = 16_000, 400, 160, 80
STRIDE = 2
"""Mel frames for each vector."""
DECADES = 8
"""The range of power that the network was trained to hear, from the loudest band down."""
KEPT = (1, 2)
"""The second block places a sound's edges best, and the third tells sounds apart best."""
STEADY_FRAMES = 1000
EPSILON = 1e-5


class Whisper:
    def __init__(self, tensors: Mapping[str, Array]) -> None:
        def affine(name: str) -> Affine:
            return affine_in(tensors, f"model.encoder.{name}")

        def block(at: str) -> Block:
            return Block(
                attention_norm=affine(f"{at}.self_attn_layer_norm"),
                query=affine(f"{at}.self_attn.q_proj"),
                key=affine(f"{at}.self_attn.k_proj"),
                value=affine(f"{at}.self_attn.v_proj"),
                mix=affine(f"{at}.self_attn.out_proj"),
                mlp_norm=affine(f"{at}.final_layer_norm"),
                expand=affine(f"{at}.fc1"),
                contract=affine(f"{at}.fc2"),
                epsilon=EPSILON,
            )

        self._blocks = [block(f"layers.{index}") for index in range(max(KEPT) + 1)]
        self._convolutions = (affine("conv1"), 1), (affine("conv2"), STRIDE)
        self._positions = tensors["model.encoder.embed_positions.weight"]
        self._drift = self.encode(np.full((STEADY_FRAMES, BANDS), -3, np.float32), UNWATCHED)

    def encode(self, log_mel: Array, task: Task) -> Array:
        """The kept blocks' outputs, side by side, for up to 30 s of (frames, BANDS) log powers."""
        tokens = (np.maximum(log_mel, log_mel.max() - DECADES, dtype=np.float32) + 4) / 4
        for convolution, stride in self._convolutions:
            windows = sliding_window_view(np.pad(tokens, ((1, 1), (0, 0))), 3, axis=0)[::stride]
            tokens = gelu(convolution(windows.reshape(len(windows), -1)))
        tokens += self._positions[: len(tokens)]
        outputs = [*through(self._blocks, tokens, task, "Listening")]
        return np.hstack([outputs[index] for index in KEPT])

    def encode_without_drift(self, log_mel: Array, task: Task) -> Array:
        """`encode` for up to 10 s, less its outputs for a steady sound, which only tell time."""
        vectors = self.encode(log_mel, task)
        return np.asarray(vectors - self._drift[: len(vectors)])


def log_mel(samples: Array, band: tuple[float, float] = (0, RATE / 2)) -> Array:
    """(..., frames, BANDS) log10 powers of (..., n) samples, for each whole window in them."""
    window, bank = _filters()
    frames = sliding_window_view(samples, WINDOW, axis=-1)[..., ::HOP, :] * window
    bins = slice(int(band[0] * WINDOW / RATE), 1 + int(band[1] * WINDOW / RATE))
    power = power_spectra(frames, WINDOW)[..., bins]
    return np.asarray(np.log10(power @ bank[bins] + 1e-30))


@cache
def _filters() -> tuple[Array, Array]:
    import librosa  # slow to load, and only learned features come here

    window = np.hanning(WINDOW + 1)[:-1].astype(np.float32)
    return window, np.ascontiguousarray(librosa.filters.mel(sr=RATE, n_fft=WINDOW, n_mels=BANDS).T)


@cached({}, condition=Condition())
def pretrained() -> Whisper:
    """Loaded once, however many threads ask."""
    return Whisper(loaded(weights.WHISPER, "model.encoder."))
