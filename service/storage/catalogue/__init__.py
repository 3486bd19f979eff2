"""The record of every model and alias, in SQLite or PostgreSQL."""
