import os
import sys

if __name__ == "__main__":
    # These pin OpenBLAS to an older processor's code, which would slow some contenders and not others.
    # They are read when numpy is imported.
    for variable in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE"):
        os.environ.pop(variable, None)
    from benchmarks.command import main

    sys.exit(main(sys.argv[1:]))
