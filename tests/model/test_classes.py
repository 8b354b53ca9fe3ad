"""Editing classes, and keeping their colors and names across refits."""

import numpy as np

from gmmstudio.mixture.family import Family
from gmmstudio.mixture.parameters import Mixture
from gmmstudio.model import classes
from gmmstudio.model.model import Model


def model_of(count):
    mixture = Mixture.around(np.zeros((count, 1)), np.ones(1), "diag")
    return Model(None, mixture, None, classes.default_classes(count))


def test_merging_keeps_the_lowest_number_and_the_users_name():
    model = classes.merged(classes.renamed(model_of(4), 4, "Sky"), {2, 4})
    assert [(c.number, c.name) for c in model.classes] == [
        (1, "Class 1"),
        (2, "Sky"),
        (3, "Class 3"),
    ]
    assert classes.class_numbers(model.classes, 4).tolist() == [1, 2, 3, 2]


def test_a_class_that_keeps_its_points_keeps_its_color_and_name():
    old = classes.recolored(classes.renamed(model_of(2), 1, "Sky"), 1, "#ABCDEF").classes
    before = np.repeat([1, 2], [50, 50])
    after = np.repeat([2, 3, 1], [40, 10, 50])
    first, second, third = classes.carry_over(
        old, classes.ancestors_of(before, after), model_of(3)
    ).classes
    assert (second.name, second.color) == ("Sky", "#abcdef")
    assert (first.name, first.color) == ("Class 1", old[1].color)
    assert third.color not in (first.color, second.color)


def test_many_classes_all_have_their_own_color():
    assert len({c.color for c in classes.default_classes(200, Family(noise=True))}) == 201
