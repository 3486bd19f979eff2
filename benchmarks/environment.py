"""What must be set before NumPy is imported."""

import os


def unpin_blas() -> None:
    """These pin OpenBLAS to an older processor's code, which would slow some contenders and not others."""
    for variable in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE"):
        os.environ.pop(variable, None)
