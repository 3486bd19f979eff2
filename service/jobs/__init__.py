"""Running accepted jobs in child processes, and recovering from whatever dies."""
