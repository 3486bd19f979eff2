"""Held-out error and training time beside gradient boosting, on public tables."""
