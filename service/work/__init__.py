"""Steps that several operations share, or that a job needs too. A child process can run them all."""
