"""From a matrix and its labels to machines: merge repeated rows, state the binary problems, solve them."""
