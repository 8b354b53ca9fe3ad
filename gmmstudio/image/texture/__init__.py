"""Classes by texture, wherever they lie."""

from gmmstudio.image.texture.method import METHOD

__all__ = ["METHOD"]
