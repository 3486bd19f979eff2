"""Plain functions that a child process can run: all they take and return can be pickled."""
