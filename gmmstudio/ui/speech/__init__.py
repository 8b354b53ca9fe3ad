"""The workspace for recordings."""

from gmmstudio.ui.speech.workspace import SpeechWorkspace

WORKSPACE = SpeechWorkspace
