"""The compiled pass over the points, on which every fit and prediction runs.

`terms` turns parameters into coefficients, `fused` runs them over blocks of points, and
`terms` turns the sums back into moments. The other modules are the steps of one block.
"""
