"""Gaussian mixtures: arrays in, arrays out.

`fit_settings`, `covariance`, `family`, `parameters` and `results` hold plain values and load no
compiler; the other modules do the work.
"""
