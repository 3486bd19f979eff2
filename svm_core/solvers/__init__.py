"""Solvers: each takes a `Dual`, stops on the same certificate and returns a `Solution`."""
