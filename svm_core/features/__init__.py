"""From a table to the matrix that a kernel sees. Fitted on training rows, stored, and applied to every query."""
