"""Formants and pitch, and the table of vowels."""
