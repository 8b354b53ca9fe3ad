"""Fetch weights from the Hugging Face Hub. Nothing else in the program uses the internet."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from threading import Event, Lock
from typing import Any

from gmmstudio.encoders.weights import FILE_NAME, FOLDER_VARIABLE, Weights
from gmmstudio.support.errors import Cancelled, InputError
from gmmstudio.support.notices import tell
from gmmstudio.support.task import Task

HUB_SETTINGS = {
    "HF_HUB_DISABLE_TELEMETRY": True,
    "HF_HUB_DISABLE_XET": True,  # that transport runs on threads which a task cannot cancel
    "DOWNLOAD_CHUNK_SIZE": 2**19,  # progress is shown, and Cancel is heard, after each
}

asks_first = Event()
"""Set by the window, where a fit may start from settings that the user has only opened."""
_one_at_a_time = Lock()


def download_for_fit(weights: Weights, task: Task) -> None:
    """Whoever asks a command or a function for learned features has asked for their weights."""
    with _one_at_a_time:
        if weights.path() is None and not asks_first.is_set():
            if task.on_progress is None:
                tell(f"Downloading {weights.title} ({weights.terms}).")
            download(weights, task)


def download(weights: Weights, task: Task) -> None:
    """Put a sound copy in the Hub's cache, unless there is one."""
    import huggingface_hub as hub
    from tqdm import tqdm

    place, message = weights.cached(), f"Downloading {weights.title} ({weights.terms})"
    if place.is_file() and weights.is_sound(place):
        return

    class Progress(tqdm):  # type: ignore[type-arg]
        def __init__(self, **_: Any) -> None:
            super().__init__(disable=True)

        def update(self, n: float | None = 1) -> None:
            self.n += n or 0
            task.report(min(self.n / weights.size, 1), message)

    task.report(0, message)
    file: dict[str, Any] = {"filename": FILE_NAME, "revision": weights.revision}
    try:
        with _hub_settings():
            # With no network this fails at once, where the download would retry for half a minute.
            hub.get_hf_file_metadata(hub.hf_hub_url(weights.repository, **file), token=False)
            hub.hf_hub_download(
                weights.repository,
                **file,
                token=False,
                force_download=place.is_file(),
                tqdm_class=Progress,
            )
    except Cancelled:
        raise
    except Exception as error:  # the Hub passes on those of whichever HTTP client it has
        cause = (str(error).strip() or type(error).__name__).splitlines()[0].rstrip(".")
        raise InputError(
            f"{weights.title} could not be downloaded ({cause}). Check the connection and try "
            f"again, or name a folder that holds the weights in {FOLDER_VARIABLE}."
        ) from error
    if not weights.is_sound(place):
        place.resolve().unlink()
        place.unlink(missing_ok=True)
        raise InputError(f"{weights.title} arrived damaged, and was deleted. Try again.")
    # The Hub's client gives each attempt a new draft, and leaves those of killed ones.
    for draft in (place.parents[2] / "blobs").glob(f"{weights.sha256}*.incomplete"):
        with suppress(OSError):
            draft.unlink()


@contextmanager
def _hub_settings() -> Iterator[None]:
    from huggingface_hub import constants

    before = {name: getattr(constants, name) for name in HUB_SETTINGS}
    vars(constants).update(HUB_SETTINGS)
    try:
        yield
    finally:
        vars(constants).update(before)
