import pytest

from tests.speech.synthesis import PHONES, fit, save_labelled


@pytest.fixture(scope="session")
def corpus(tmp_path_factory):
    """Three speakers with vocal tracts of different lengths, and their reference labels."""
    folder = tmp_path_factory.mktemp("corpus")
    return [
        save_labelled(folder / f"speaker{seed}" / "take.wav", seed, 60, tract)
        for seed, tract in enumerate((0.92, 1.0, 1.12))
    ]


@pytest.fixture(scope="session")
def model(corpus):
    return fit(corpus, len(PHONES)).model
