from pathlib import Path
from typing import get_args

from svm_core.params import KernelName, Metric, Searchable, TrainingSettings

DOCS = Path(__file__).parents[2] / "docs"


def test_every_setting_and_choice_is_documented():
    text = (DOCS / "settings.md").read_text("utf-8") + (DOCS / "selection.md").read_text("utf-8")
    solvers = get_args(TrainingSettings.model_fields["solver"].annotation)
    names = [*TrainingSettings.model_fields, *get_args(KernelName), *get_args(Metric), *get_args(Searchable), *solvers]
    assert [name for name in names if f"`{name}`" not in text] == []
