"""Platt's SMO and the simplified SMO, which record each step."""
