"""From files, frames and requests to checked tables with their labels."""
