"""Numbers and scores in plain words."""

import json
from typing import Any

from markupsafe import Markup

from service.schemas import ModelInfo

# For each task, the first that it has is its headline.
MEANINGS = {
    "accuracy": ("Accuracy", "The share of rows that it gets right."),
    "balanced_accuracy": ("Balanced accuracy", "The same, with every class counting equally."),
    "precision": ("Precision", "When it names {}, how often it is right."),
    "recall": ("Recall", "Of the rows that really are {}, how many it finds."),
    "auc": ("AUC", "How well it ranks the rows: 0.5 is chance, and 1 is perfect."),
    "rmse": ("Typical error (RMSE)", "In the target's units. Large misses count extra."),
    "mae": ("Average error (MAE)", "How far off a prediction is, on average."),
    "r2": ("R²", "The share of the variation that it explains: 0 is no better than the mean, and 1 is perfect."),
    "novel_share": ("Flagged as unusual", "The share of rows that it finds unlike the rest."),
}
SHARES = {"accuracy", "balanced_accuracy", "precision", "recall", "novel_share"}


def plain(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:,.0f}" if 1e4 <= abs(value) < 1e15 else f"{value:.4g}"
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def rough(value: float) -> str:
    return plain(float(f"{value:.2g}"))


def percent(share: float) -> str:
    """Only what is perfect reads as 100%."""
    return f"{min(share, 0.999) if share < 1 else 1:.1%}".replace(".0%", "%")


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def code_spans(text: str) -> Markup:
    """A setting's description, with its `backticks` as HTML."""
    parts = text.split("`")
    return Markup().join(Markup("<code>{}</code>").format(part) if at % 2 else part for at, part in enumerate(parts))


def model_name(model: ModelInfo) -> str:
    return plain(model.tags.get("name", "")).strip() or f"Model {model.id[:8]}"


def scores(metrics: dict[str, Any], classes: list[Any] | None) -> list[dict[str, str]]:
    positive = f"“{plain(classes[1])}”" if classes and len(classes) == 2 else "a given class"
    return [
        {"title": title, "value": (percent if name in SHARES else plain)(value), "meaning": meaning.format(positive)}
        for name, (title, meaning) in MEANINGS.items()
        if (value := metrics.get(name)) is not None
    ]


FILTERS = plain, rough, percent, counted, code_spans, model_name, scores
