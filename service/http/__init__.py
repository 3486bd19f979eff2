"""HTTP to operations and back; no logic."""
