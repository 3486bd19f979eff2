"""Pictures of a model. `palette`, `kinds` and `evidence` are light; the rest load matplotlib."""
