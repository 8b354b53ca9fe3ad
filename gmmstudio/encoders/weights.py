"""Which pretrained weights are used, where they are kept, and how they are checked."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from gmmstudio.support.checksums import sha256_of
from gmmstudio.support.errors import InputError, unreadable

FOLDER_VARIABLE = "GMMSTUDIO_WEIGHTS"
FILE_NAME = "model.safetensors"


@dataclass(frozen=True)
class Weights:
    """One file of a publisher on the Hugging Face Hub."""

    kind: str
    """The name of the kind of data that the network describes."""
    title: str
    repository: str
    revision: str
    sha256: str
    size: int
    """In bytes."""
    licence: str
    width: int = 384
    """The length of the network's vectors."""

    @property
    def identity(self) -> str:
        """What a model records of them."""
        return f"{self.repository}@{self.revision} sha256:{self.sha256}"

    @property
    def terms(self) -> str:
        return f"{self.size / 1e6:.0f} MB, {self.licence} licence"

    @property
    def name(self) -> str:
        return self.repository.split("/")[1]

    @property
    def address(self) -> str:
        return f"https://huggingface.co/{self.repository}/resolve/{self.revision}/{FILE_NAME}"

    def check_used_by(self, recorded: str) -> None:
        """Refuse a loaded model that records other weights."""
        if recorded != self.identity:
            raise InputError(
                f"The model was fitted with other pretrained weights ({recorded[:200]}) than this "
                "version of GMM Studio uses. Open it with the version that saved it, or fit again."
            )

    def found_in(self, folder: Path) -> Path | None:
        """The file in a user's folder, or in a subfolder with the repository's name."""
        places = (folder / self.name / FILE_NAME, folder / FILE_NAME)
        there = [place for place in places if place.is_file()]
        whole = (place for place in there if place.stat().st_size == self.size)
        # All the networks' files have one name, so a stray one may well be another's.
        return next(whole, places[0] if places[0] in there else None)

    def cached(self) -> Path:
        """Its place in the Hub's cache. Asking `huggingface_hub` would load an HTTP client."""
        from huggingface_hub.constants import HF_HUB_CACHE

        folder = "models--" + self.repository.replace("/", "--")
        return Path(HF_HUB_CACHE, folder, "snapshots", self.revision, FILE_NAME)

    def path(self) -> Path | None:
        """Where the file is on this computer, whether sound or not."""
        for folder in os.environ.get(FOLDER_VARIABLE, "").split(os.pathsep):
            if folder and (own := self.found_in(Path(folder).expanduser())):
                return own
        return self.cached() if self.cached().is_file() else None

    def is_sound(self, path: Path) -> bool:
        try:
            return sha256_of(path) == self.sha256
        except OSError as error:
            raise unreadable(path, error) from error

    def load(self, prefix: str = "") -> dict[str, Any]:
        """The arrays whose names start so. This never uses the network."""
        from safetensors import safe_open

        download = f"press Download in the window or run `gmmstudio download {self.kind}`"
        if (path := self.path()) is None:
            raise MissingWeights(
                f"This needs the weights of {self.title} ({self.terms}), which are not "
                f"on this computer. To get them, {download}, or name a folder that holds them in "
                f"{FOLDER_VARIABLE}."
            )
        if not self.is_sound(path):
            remedy = download if path == self.cached() else f"delete it and {download}"
            raise MissingWeights(
                f"is damaged, or is not the weights of {self.title}. To replace it, {remedy}.", path
            )
        with safe_open(path, "numpy") as file:
            names = file.keys()
            return {name: file.get_tensor(name) for name in names if name.startswith(prefix)}


class MissingWeights(InputError):
    """The weights are not on this computer, or not whole."""


DINOV2 = Weights(
    kind="image",
    title="Meta's DINOv2-small",
    repository="facebook/dinov2-with-registers-small",
    revision="0d9846e56b43a21fa46d7f3f5070f0506a5795a9",
    sha256="78e7f952c5af83cf6da38f08ff52b062bbe00c1adf39c4c7e0361969f27abae7",
    size=88_256_200,
    licence="Apache-2.0",
)
SAM = Weights(
    kind="image",
    title="Meta's SAM 2.1 tiny",
    repository="facebook/sam2.1-hiera-tiny",
    revision="de431c4043854a71d8101e17995dfe596bf101a5",
    sha256="48c14467e5cf9e51870511feb72c89688e82dd74523142c0538b663e193ac2a7",
    size=155_908_064,
    licence="Apache-2.0",
    width=256,
)
WHISPER = Weights(
    kind="speech",
    title="OpenAI's Whisper-tiny",
    repository="openai/whisper-tiny",
    revision="169d4a4341b33bc18d8881c4b69c2e104e1cc0af",
    sha256="7ebd0e69e78190ffe1438491fa05cc1f5c1aa3a4c4db3bc1723adbb551ea2395",
    size=151_061_672,
    licence="Apache-2.0",
)


def for_kind(name: str) -> tuple[Weights, ...]:
    return tuple(weights for weights in (DINOV2, SAM, WHISPER) if weights.kind == name)
