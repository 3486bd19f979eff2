"""What every request passes through on its way to a route: who may ask, how much at once, and the record of it."""
