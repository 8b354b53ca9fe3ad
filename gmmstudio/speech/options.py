"""The settings of speech work."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Literal

from msgspec import Meta, Struct

from gmmstudio.support.declarations import Shown
from gmmstudio.support.errors import InputError
from gmmstudio.support.notices import option

RATE = 16_000
"""Hz. Speech is analyzed at this rate, whatever its own; higher sounds at a multiple of it."""
ROUNDING = 1e-6
"""What arithmetic may have added to a time, in seconds or in frames."""
SAMPLES_PER_MS = RATE / 1000
MAX_CHANNELS = 64
PITCH_BOUNDS = (25, 4000)  # Hz

Channel = Literal["mix", "each"] | Annotated[int, Meta(ge=1, le=MAX_CHANNELS)]


class SpeechOptions(Struct, frozen=True, kw_only=True, tag="speech"):
    speaker: Annotated[
        Literal["file", "folder"] | None,
        Shown(
            "Speaker",
            "What holds one speaker. With more of a speaker's speech, classes fit them better. "
            "By default a folder, if the recordings lie in several folders that hold several each.",
            titles={"file": "One per file", "folder": "One per folder"},
            stage="reading",
        ),
    ] = None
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
    align: Annotated[
        bool,
        Shown(
            "Align the transcripts",
            "Train on the words that lie beside the recordings, and find when each is said.",
            stage="reading",
        ),
    ] = False
    dictionary: Annotated[
        str | None,
        Shown(
            "Dictionary",
            "A file with a word and then its phones on each line. By default, letters are used.",
            unset="None (letters)",
            is_file=True,
            stage="reading",
        ),
    ] = None
    transcript_tier: Annotated[
        str | None,
        Shown(
            "Transcript",
            "The name of the tiers of utterances, or a part of it. By default, one a speaker.",
            stage="reading",
        ),
    ] = None
    formant_ceiling: Annotated[
        Annotated[int, Meta(ge=3000, le=RATE // 2)] | None,
        Shown(
            "Formant ceiling",
            "Five formants are sought below this. By default it is found for each speaker.",
            unit="Hz",
            step=100,
            stage="reading",
        ),
    ] = None
    pitch_range: Annotated[
        Annotated[str, Meta(pattern="^[0-9]{2,4}-[0-9]{2,4}$")] | None,
        Shown(
            "Pitch range",
            "In Hz, as in 75-600. By default it is found for each speaker.",
            unit="low-high",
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
            "Even out voices and microphones, so that a class is a sound rather than a person.",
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
        return round(self.window_ms * SAMPLES_PER_MS)

    @property
    def hop(self) -> int:
        """In samples."""
        return round(self.hop_ms * SAMPLES_PER_MS)

    @property
    def hop_seconds(self) -> float:
        return self.hop / RATE

    @property
    def pitch_limits(self) -> tuple[int, int] | None:
        low, _, high = (self.pitch_range or "").partition("-")
        if self.pitch_range and not PITCH_BOUNDS[0] <= int(low) < int(high) <= PITCH_BOUNDS[1]:
            raise InputError(
                "The pitch range must rise, and lie within {} to {} Hz.".format(*PITCH_BOUNDS)
            )
        return (int(low), int(high)) if self.pitch_range else None

    def check(self) -> None:
        if self.cepstra > self.mel_bands:
            raise InputError(
                f"{self.mel_bands} mel bands cannot give {self.cepstra} cepstra. "
                "Use more bands or fewer cepstra."
            )
        _ = self.pitch_limits
        if self.align and self.teach:
            raise InputError("Align or teach, but not both. Labels anchor an alignment as it is.")
        if self.dictionary and not self.align:
            raise InputError(
                f"A dictionary serves only {option('--align', 'Align the transcripts')}."
            )

    def speakers_of(self, paths: Sequence[Path]) -> list[Path]:
        """For each recording, the folder or the file that stands for its speaker."""
        folders = [path.absolute().parent for path in paths]
        are_speakers = sum(count > 1 for count in Counter(folders).values()) > 1
        by_folder = self.speaker == "folder" or (not self.speaker and are_speakers)
        return folders if by_folder else [*paths]
