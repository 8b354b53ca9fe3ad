"""The workspace for images."""

from gmmstudio.ui.image.workspace import ImageWorkspace

WORKSPACE = ImageWorkspace
