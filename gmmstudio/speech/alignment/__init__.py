"""Forced alignment: the same mixture and EM, with a transcript as the constraint."""
