"""The server's memory: how much there is, how it is divided, and how a child is held to its share."""
