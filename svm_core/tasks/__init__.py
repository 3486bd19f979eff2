"""One object for each task. A new task is a subclass of `Task`, an entry here, and its name in `params.TaskName`."""

from svm_core.params import TaskName
from svm_core.tasks.base import Task
from svm_core.tasks.classification import Classification
from svm_core.tasks.novelty import Novelty
from svm_core.tasks.regression import Regression

TASKS: dict[TaskName, Task] = {task.name: task for task in (Classification(), Regression(), Novelty())}

__all__ = ["TASKS", "Task"]
