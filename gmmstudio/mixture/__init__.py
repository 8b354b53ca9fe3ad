"""Gaussian mixtures: arrays in, arrays out.

`parameters` and `records` hold plain values and load no compiler; the other modules do the work.
"""
