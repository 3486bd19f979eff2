"""What the library, the command and the server all do with a user's rows: train, predict and evaluate."""
