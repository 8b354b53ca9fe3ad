"""The settings of speech work."""

from pathlib import Path
from typing import Annotated, Literal

from msgspec import Meta, Struct

from gmmstudio.support.declarations import Shown
from gmmstudio.support.errors import InputError

RATE = 16_000
"""Hz. Every recording is analyzed at this rate, whatever its own."""
MAX_CHANNELS = 64

Channel = Literal["mix", "each"] | Annotated[int, Meta(ge=1, le=MAX_CHANNELS)]


class SpeechOptions(Struct, frozen=True, kw_only=True, tag="speech"):
    speaker: Annotated[
        Literal["file", "folder"],
        Shown(
            "Speaker",
            "What holds one speaker. With more of a speaker's speech, units fit them better.",
            titles={"file": "One per file", "folder": "One per folder"},
            stage="reading",
        ),
    ] = "file"
    channel: Annotated[
        Channel,
        Shown(
            "Channels",
            "Mix a recording's channels, take each as a speaker, or take one by its number.",
            titles={"mix": "Mixed", "each": "Each a speaker"}
            | {number: f"Channel {number}" for number in range(1, 9)},
        ),
    ] = "mix"
    features: Annotated[
        Literal["classic", "learned"],
        Shown(
            "Features",
            "Classic: MFCCs. Learned: also what a network that was trained on transcribed speech "
            "hears, which takes a download of 151 MB, once.",
            titles={"classic": "Classic", "learned": "Learned"},
        ),
    ] = "classic"
    teach: Annotated[
        bool,
        Shown(
            "Learn the reference labels",
            "Take the labels that lie beside some recordings as the classes for all of them.",
        ),
    ] = False
    tier: Annotated[
        str | None,
        Shown(
            "Tier",
            "The tier of reference labels that teaches and is scored. By default, the phones.",
            stage="reading",
        ),
    ] = None
    sequence: Annotated[
        bool,
        Shown(
            "Phone-length stretches",
            "Join frames into stretches with a hidden Markov model. Off: label each on its own.",
            flag="--sequence/--frames",
        ),
    ] = True
    normalize: Annotated[
        bool,
        Shown(
            "Adapt to each speaker",
            "Even out voices and microphones, so that a unit is a sound rather than a person.",
        ),
    ] = True
    window_ms: Annotated[
        float,
        Meta(ge=5, le=100),
        Shown("Window", "The length of a frame of speech.", flag="--window", unit="ms", step=5),
    ] = 25.0
    hop_ms: Annotated[
        float, Meta(ge=2, le=50), Shown("Hop", "The step between frames.", flag="--hop", unit="ms")
    ] = 10.0
    mel_bands: Annotated[
        int, Meta(ge=8, le=128), Shown("Mel bands", "Into how many bands a spectrum is divided.")
    ] = 40
    cepstra: Annotated[
        int, Meta(ge=2, le=40), Shown("Cepstra", "How many MFCCs describe a frame's spectrum.")
    ] = 13
    deltas: Annotated[
        int,
        Meta(ge=0, le=2),
        Shown(
            "Deltas",
            "Also describe how the spectrum changes (1), and how that change bends (2).",
            titles={0: "None", 1: "First", 2: "First and second"},
        ),
    ] = 2

    @property
    def window(self) -> int:
        """In samples."""
        return round(self.window_ms * RATE / 1000)

    @property
    def hop(self) -> int:
        """In samples."""
        return round(self.hop_ms * RATE / 1000)

    def check(self) -> None:
        if self.cepstra > self.mel_bands:
            raise InputError(
                f"{self.mel_bands} mel bands cannot give {self.cepstra} cepstra. "
                "Use more bands or fewer cepstra."
            )

    def speaker_of(self, path: Path) -> Path:
        return path.absolute().parent if self.speaker == "folder" else path
