"""What the service does, for any front end to call; nothing here knows HTTP."""
