"""The controls for the options of speech."""

from gmmstudio.ui.forms import SettingsForm
from gmmstudio.ui.state import State

OFFERED_CHANNELS = 8  # the command line takes any


def add_settings(options: SettingsForm, advanced: SettingsForm) -> None:
    options.choice(
        "Speaker",
        "options.speaker",
        {"file": "One per file", "folder": "One per folder"},
        "Whose speech belongs together. With more of a speaker's speech, units fit them better.",
    )
    numbered = {number: f"Channel {number}" for number in range(1, OFFERED_CHANNELS + 1)}
    options.choice(
        "Channels",
        "options.channel",
        {"mix": "Mixed", "each": "Each a speaker", **numbered},
        "Mix a recording's channels, label each as a speaker of its own, or use only one.",
        when=_has_channels,
    )
    options.switch(
        "Phone-length stretches",
        "options.sequence",
        "Join frames into stretches with a hidden Markov model. Off: label each frame on its own.",
    )
    advanced.switch(
        "Adapt to each speaker",
        "options.normalize",
        "Even out voices and microphones, so that a unit is a sound rather than a person.",
    )
    tip = "How much sound each frame is computed from."
    advanced.number("Window", "options.window_ms", 5, 100, tip, decimals=1, step=5, suffix=" ms")
    tip = "The step from one frame to the next."
    advanced.number("Hop", "options.hop_ms", 2, 50, tip, decimals=1, suffix=" ms")
    tip = "Into how many bands the spectrum is divided, spaced as the ear hears pitch."
    advanced.number("Mel bands", "options.mel_bands", 8, 128, tip)
    tip = "How many numbers (MFCCs) describe the shape of a frame's spectrum."
    advanced.number("Cepstra", "options.cepstra", 2, 40, tip)
    advanced.choice(
        "Deltas",
        "options.deltas",
        {0: "None", 1: "First", 2: "First and second"},
        "Also describe how the spectrum changes (first), and how that change bends (second).",
    )


def _has_channels(state: State) -> bool:
    return state.options.channel != "mix" or any(i.source.channels > 1 for i in state.inputs)
