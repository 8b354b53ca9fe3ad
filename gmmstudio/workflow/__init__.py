"""Whole jobs on any kind of data, as the window, the command line and Python all run them."""
