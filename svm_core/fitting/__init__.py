"""From a matrix to a model: `problem` states it, `trainer` solves a dual, `fit` joins machines, `models` finishes."""
