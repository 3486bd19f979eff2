"""Learn a kernel from the training rows: a weight and a warp for each column, a width, and the noise."""
