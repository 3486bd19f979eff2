"""What the hot loops stand on: the compiler and its cache, vector arithmetic, and aligned memory."""
