"""The points and the mixture, seen along any two features or principal components."""

from gmmstudio.ui.panels.feature_space.view import FeatureSpace

__all__ = ["FeatureSpace"]
