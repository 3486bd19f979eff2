"""What all the work runs on: the compiler, threads and progress."""
