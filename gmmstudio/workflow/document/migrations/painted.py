"""Earlier forms of painted models."""

import numpy as np

from gmmstudio.workflow.document.migrations.records import Record, recipes_of, records_in

VERSION_2_MEASURES = ["edge", "valley", "crest", "roughness", "valley size", "crest size", "grain"]
SHAPES, WAVELENGTHS = 6, 5
"""How many units an octave has, and how many Gabor energies a recipe has."""


def upgrade(document: Record, version: int) -> bool:
    if document["kind"] != "image" or version > 3:
        return False
    for recipe in recipes_of(document):
        if recipe["type"] == "strokes":
            _upgrade_recipe(recipe)
    labelers = [r for r in records_in(document.get("model")) if r.get("type") == "everywhere"]
    return any([*map(_upgrade_borders, labelers)])


def _upgrade_recipe(recipe: Record) -> None:
    if statistics := recipe.pop("taught", None):
        units = statistics["units"]
        recipe["octaves"] = statistics.get("measures", [VERSION_2_MEASURES] * len(units))
        recipe["units"] = np.ones((len(units), SHAPES))
        recipe["units"][:, : units.shape[1]] = units
        recipe["tones"], recipe["energies"] = statistics["tones"], statistics["energies"]
        return
    # Version 1 had no octaves, and left the light as it was. On a fixed scale, any tones will do.
    ones = np.ones((1, recipe["color_axes"].shape[1] + 1))
    tones = {"covariance_type": "diag", "weights": np.ones(1), "means": ones, "covariances": ones}
    recipe |= {"octaves": [], "units": np.ones((0, SHAPES))}
    recipe |= {"tones": tones, "energies": np.ones(WAVELENGTHS)}
    recipe["options"]["fixed_scale"] = True


def _upgrade_borders(labeler: Record) -> bool:
    """Before version 3, classes were smoothed unless they were thin. Today's nearest step does."""
    if labeler.get("borders"):
        return False
    labeler["borders"] = "odds" if labeler.get("smoothing") == 0 else "neighbors"
    return True
