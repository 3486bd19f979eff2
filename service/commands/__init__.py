"""The commands that need no server. They call the same `work` as the API does."""
