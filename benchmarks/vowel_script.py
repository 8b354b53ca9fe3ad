"""The script that a phonetician would write for a table of vowels, with Praat's own measures.

python -m benchmarks.vowel_script DIR OUT.csv

Each folder is a speaker, and each recording has a TextGrid whose first tier holds its phones.
"""

import csv
import sys
from pathlib import Path

import numpy as np
import parselmouth
from praatio import textgrid


def vowels_in(path: Path) -> list[list]:
    sound = parselmouth.Sound(str(path))
    formants, pitch = sound.to_formant_burg(), sound.to_pitch()
    phones = textgrid.openTextgrid(str(path.with_suffix(".TextGrid")), False).tiers[0]
    rows = []
    for start, end, phone in phones.entries:
        if phone[0] in "aeiou":
            times = [start + share * (end - start) for share in (0.5, 0.2, 0.8)]
            hertz = [formants.get_value_at_time(n, time) for time in times for n in (1, 2, 3)]
            rows.append([*hertz, pitch.get_value_at_time(times[0]), start, end, phone, path.name])
    return rows


def main(folder: Path, out: Path) -> None:
    with out.open("w", newline="") as file:
        for speaker in sorted({path.parent for path in folder.rglob("*.flac")}):
            rows = [row for path in sorted(speaker.glob("*.flac")) for row in vowels_in(path)]
            hertz = np.array([row[:3] for row in rows])
            lobanov = (hertz - np.nanmean(hertz, axis=0)) / np.nanstd(hertz, axis=0, ddof=1)
            csv.writer(file).writerows(
                [*row, speaker.name, *scores] for row, scores in zip(rows, lobanov, strict=True)
            )


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
