import sys

from benchmarks.environment import unpin_blas

if __name__ == "__main__":
    unpin_blas()
    from benchmarks.accuracy.command import main

    sys.exit(main(sys.argv[1:]))
