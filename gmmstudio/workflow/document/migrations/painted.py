"""Earlier forms of painted models. It runs after `clicks`."""

import numpy as np

from gmmstudio.support.arrays import Array
from gmmstudio.workflow.document.migrations.records import Record, recipes_of, records_in

VERSION_2_MEASURES = ["edge", "valley", "crest", "roughness", "valley size", "crest size", "grain"]
WAVELENGTHS = [2.8, 4.2, 6.4, 9.6, 14.4]
SHAPES = 6
"""How many units an octave has."""
BORDERS = {
    "colors": {"sigma": 12.0, "pull": 1.2, "trust": 0.05, "by_odds": False},
    "odds": {"sigma": 8.0, "pull": 0.8, "trust": 0.1, "by_colors": False},
    "neighbors": {"sigma": 2.0, "pull": 1.5, "trust": 1.0, "by_odds": False, "by_colors": False},
}
"""Version 3 chose one of three ways to place borders."""
COLOR_MEAN, COLOR_VARIANCE = 25.0, 2500.0
"""For colors that a model did not use: wide, and alike in all components."""
WHOLE_PICTURE = 1e9
"""As the pixels of a view: more than any picture has."""
PATCH_VARIANCE = 0.08
PATCH_BORDERS = {"sigma": 24.0, "pull": 2.0, "by_odds": False}
"""A learned model trusted a patch whose cosine led by 0.1, which this variance makes about a nat.
It left the rest to a cut by colors, for which a wide local mixture of colors now stands."""
PATCH_WEIGHT = 6.0
"""How much a learned model's mixture counts in the cut that now selects its marked objects."""


def upgrade(document: Record, version: int) -> bool:
    if document["kind"] != "image" or version > 3:
        return False
    for part in ("model", "sweep"):
        if (holder := document.get(part)) and holder["recipe"]["type"] == "patches":
            _upgrade_patches(document, part)
    for recipe in recipes_of(document):
        if recipe["type"] == "strokes" and "embedding" not in recipe:
            _upgrade_recipe(recipe)
    if not (model := document.get("model")) or model["recipe"]["type"] != "strokes":
        return False
    form = model["labeler"]
    labeler, holders = form.get("labeler"), [form.get("mixture")]
    if labeler is None:
        labeler, holders = form, [model["mixture"], document.get("fit")]
    if "features" in labeler:
        _keep_leading(model["recipe"], labeler["features"], holders)
        is_thin = labeler.get("smoothing") == 0  # version 2 smoothed all other classes
        labeler["borders"] = BORDERS[labeler.get("borders") or ("odds" if is_thin else "neighbors")]
    return True


def _upgrade_recipe(recipe: Record) -> None:
    if statistics := recipe.pop("taught", None):
        units = statistics["units"]
        recipe["octaves"] = statistics.get("measures", [VERSION_2_MEASURES] * len(units))
        recipe["units"] = np.ones((len(units), SHAPES))
        recipe["units"][:, : units.shape[1]] = units
        recipe["tones"], recipe["energies"] = statistics["tones"], statistics["energies"]
    else:  # version 1
        _leave_light_alone(recipe)
        recipe["energies"] = np.ones(len(WAVELENGTHS))
    recipe["wavelengths"] = WAVELENGTHS


def _leave_light_alone(recipe: Record) -> None:
    """With no octaves either. On a fixed scale, any tones will do."""
    recipe |= {"octaves": [], "units": np.ones((0, SHAPES))}
    recipe["tones"] = _vague(np.ones(1), recipe["color_axes"].shape[1] + 1)
    recipe["options"]["fixed_scale"] = True


def _keep_leading(recipe: Record, count: int, holders: list[Record | None]) -> None:
    """A model held all features, and used the first `count`. Its recipe now lists those alone."""
    colors = recipe["color_axes"].shape[1]
    before_cells = colors + sum(colors + len(own) for own in recipe["octaves"])
    if count == colors:
        recipe |= {"octaves": [], "units": np.ones((0, SHAPES))}
    if count <= before_cells:
        recipe |= {"wavelengths": [], "energies": np.ones(0)}
    for mixture in _mixtures_in(holders):
        means, covariances = mixture["means"], mixture["covariances"]
        kept = count if count <= before_cells else means.shape[1]
        mixture["means"] = means[:, :kept].copy()
        mixture["covariances"] = covariances[..., :kept, :kept].copy()
        if count < kept:  # version 1 could use the colors nearby, and not the textures after them
            mixture["means"][:, count:] = means[:, count:].mean(axis=0)
            mixture["covariances"][..., count:, :] = 1e2 * np.eye(kept)[count:]
            mixture["covariances"][..., :count, count:] = 0


def _upgrade_patches(document: Record, part: str) -> None:
    """Learned features had a recipe of their own, with no colors, and compared by cosines."""
    holder = document[part]
    recipe, colors = holder["recipe"], holder["recipe"]["color_axes"].shape[1]
    axes, is_near = recipe.pop("axes"), recipe["options"]["reach"] == "near"
    embedding = {"weights": recipe.pop("weights"), "views": [WHOLE_PICTURE], "axes": axes}
    recipe |= {"type": "strokes", "reduction": 1.0, "wavelengths": [], "energies": np.ones(0)}
    recipe["embedding"] = embedding | {"center": np.zeros(len(axes))}
    if part == "sweep" and is_near:
        recipe["options"]["reach"] = "everywhere"  # its mixtures are not of colors alone
    for mixture in _mixtures_in([holder, document.get("fit") if part == "model" else None]):
        _prepend_colors(mixture, colors)
    _leave_light_alone(recipe)
    if part == "model":
        holder["labeler"] = {"type": "everywhere", "borders": PATCH_BORDERS}
    if part == "model" and is_near:
        mixture = holder["mixture"]
        form = {"type": "click-selection", "mixture": mixture, "mixture_weight": PATCH_WEIGHT}
        form["labeler"] = holder["labeler"]
        holder["labeler"] = form | {"counterparts": list(range(len(mixture["weights"])))}
        holder["mixture"], document["fit"] = _vague(mixture["weights"], colors), None


def _prepend_colors(mixture: Record, colors: int) -> None:
    """Under one variance for all, the likeliest component is the one at the least angle."""
    means = mixture["means"]
    mixture["means"] = np.pad(means, [(0, 0), (colors, 0)], constant_values=COLOR_MEAN)
    mixture["covariances"] = np.diag(
        np.repeat([COLOR_VARIANCE, PATCH_VARIANCE], [colors, means.shape[1]])
    )
    mixture["covariance_type"] = "tied"


def _vague(weights: Array, d: int) -> Record:
    means, variances = (np.full((len(weights), d), value) for value in (COLOR_MEAN, COLOR_VARIANCE))
    return {"covariance_type": "diag", "weights": weights, "means": means, "covariances": variances}


def _mixtures_in(holders: list[Record | None]) -> list[Record]:
    return [r for r in records_in(holders) if "covariances" in r]
