"""Which servers are alive."""
