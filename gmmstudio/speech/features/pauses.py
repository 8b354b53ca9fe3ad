"""Tell pauses from speech by how far a frame rises above the recording's own background."""

import numpy as np

from gmmstudio.speech.features.levels import down_by
from gmmstudio.speech.features.sliding import opening, sliding, sliding_sum
from gmmstudio.support.arrays import Array

BACKGROUND_SECONDS = 5.0  # even fluent speech falls back to the background within this time
BACKGROUND_MARGIN = 0.25  # nats: the swing of steady noise's level, over all bands and 50 ms
SMOOTHING_SECONDS = 0.05
BLOCK_SECONDS = 0.5  # the background's spectrum is estimated this often
# A steady sound within this of the speech's level is background only if it flutters as noise does.
# Otherwise it is a held vowel, or the whole of a trimmed clip.
NEAR_DB = 12
NOISE_FLUTTER = 0.35  # nats: a band of noise changes by more than this from window to window
SHORTEST_NOISE_SECONDS = 0.5

INAUDIBLE_DB = 32  # what lies this far below the nearby speech is a pause, even in a silent room
TURN_SECONDS = 4.0  # speech is near if it comes before and after within this time
SOFTEST_SPEAKER_DB = 20  # below the recording's level

PAUSE_RISE = 0.5  # nats, root mean square over the bands. Steady noise has about 0.3
# Speech has a vowel within each stretch of this length. Clicks and swells of noise have none.
WORD_SECONDS, VOWEL_RISE = 1.0, 1.0
# A breath lies this far below the nearby speech, for at least this long.
BREATH_DB, BREATH_SECONDS = 16, 0.3
VOICING_RATIO = 3  # in the lowest bands, a soft speaker rises further than this, and a breath not
WEAK_EDGE_SECONDS = 0.08
NOISE_HEADROOM = 1.2  # noise swings about its mean
CLEAR_DB = 24  # of the background below the speech
MOST_ODDS = 8.0  # nats a frame, for a pause or against one
LONG_PAUSE_SECONDS = 0.2  # longer than the closure of a stop
FAINTEST = 1e-9  # of a power, so that it has a logarithm
ROWS_AT_ONCE = 20_000  # bounds the memory that a long recording takes


def find_pauses(
    power: Array, loudness: Array, hop_seconds: float, bleed: Array | None = None
) -> tuple[Array, Array]:
    """The log-odds (rows,) of a pause, and whether it may be the closure of a stop.

    The power (rows, bands) and the loudness (rows,) are relative to the level of the speech.
    So is the `bleed` (rows, bands) from other speakers, which counts as background.
    """
    block = max(1, round(BLOCK_SECONDS / hop_seconds))
    background = _background(power, loudness, hop_seconds, block)
    nearby = -opening(-loudness, round(TURN_SECONDS / hop_seconds))
    nearby = np.clip(nearby, down_by(SOFTEST_SPEAKER_DB), 1)
    inaudible = nearby * down_by(INAUDIBLE_DB)
    rise, is_voiced = np.empty(len(power), np.float32), np.empty(len(power), bool)
    for start in range(0, len(power), ROWS_AT_ONCE):
        rows = np.arange(start, min(start + ROWS_AT_ONCE, len(power)))
        floor = NOISE_HEADROOM * background[rows // block] + inaudible[rows, None]
        ratios = power[rows] / (floor if bleed is None else floor + bleed[rows])
        rise[rows] = np.sqrt(np.square(np.log(np.maximum(ratios, 1))).mean(axis=1))
        is_voiced[rows] = ratios[:, : 1 + power.shape[1] // 6].mean(axis=1) > VOICING_RATIO
    lasting = sliding(np.minimum, rise, max(1, round(SMOOTHING_SECONDS / hop_seconds)))
    is_spoken = sliding(np.maximum, lasting, round(WORD_SECONDS / hop_seconds)) > VOWEL_RISE
    rise[~is_spoken] = 0
    is_faint = power.mean(axis=1) < nearby * down_by(BREATH_DB)
    rise[_breaths(is_faint & ~is_voiced, hop_seconds)] = 0
    odds = MOST_ODDS * np.maximum(1 - rise / PAUSE_RISE, -1)
    # In loud noise, a short gap may as well be any weak sound, and tells nothing.
    is_clear = np.median(background, axis=1).repeat(block)[: len(odds)] < down_by(CLEAR_DB)
    return odds, (odds > 0) & ~long_pauses(odds > 0, hop_seconds) & is_clear


def long_pauses(quiet: Array, hop_seconds: float) -> Array:
    """The quiet runs that are long, or that reach either end."""
    width = round(LONG_PAUSE_SECONDS / hop_seconds)
    padded = np.pad(quiet, width, constant_values=True)
    return opening(padded, width)[width:-width]


def _breaths(faint: Array, hop_seconds: float) -> Array:
    """The faint runs that outlast any phone, less the ends that may be a word's weak edge."""
    edge = round(WEAK_EDGE_SECONDS / hop_seconds)
    width = round(BREATH_SECONDS / hop_seconds) | 1
    return sliding(np.maximum, sliding(np.minimum, faint, width), max(1, width - 2 * edge))


def _background(power: Array, loudness: Array, hop_seconds: float, block: int) -> Array:
    """(blocks, bands): the mean power of the frames that lie at the bottom of the level nearby."""
    smoothing = max(1, round(SMOOTHING_SECONDS / hop_seconds))
    parts = np.array_split(power, 1 + len(power) // ROWS_AT_ONCE)
    level = np.concatenate([np.log(part + FAINTEST).mean(axis=1) for part in parts])
    level = (sliding_sum(level, smoothing, mirrored=True) / smoothing).astype(level.dtype)
    bottom = opening(level, round(BACKGROUND_SECONDS / hop_seconds))
    rows = np.flatnonzero(level < bottom + BACKGROUND_MARGIN)

    near = loudness[rows] > down_by(NEAR_DB)
    if near.any():
        parts = np.array_split(rows[near], 1 + len(rows) // ROWS_AT_ONCE)
        steps = np.concatenate([_steps(power, part, smoothing) for part in parts])
        flutter = sliding_sum(steps, block, mirrored=True) / block
        is_long = len(power) * hop_seconds >= SHORTEST_NOISE_SECONDS
        near[near] = ~(is_long & (flutter > NOISE_FLUTTER))
    rows = rows[~near]

    blocks, firsts, sizes = np.unique(rows // block, return_index=True, return_counts=True)
    sums = np.zeros((-(-len(power) // block), power.shape[1] + 1))
    if len(rows):
        sums[blocks] = np.column_stack([np.add.reduceat(power[rows], firsts), sizes])
    sums = sliding_sum(sums, 2 * round(BACKGROUND_SECONDS / BLOCK_SECONDS) + 1)
    return np.asarray(sums[:, :-1] / np.maximum(sums[:, -1:], 1), np.float32)


def _steps(power: Array, rows: Array, lag: int) -> Array:
    """Each row's median change in the lower half of the bands, where a held voice stays still."""
    now, before = (power[at % len(power), : (power.shape[1] + 1) // 2] for at in (rows, rows - lag))
    return np.asarray(np.median(np.abs(np.log((now + FAINTEST) / (before + FAINTEST))), axis=1))
