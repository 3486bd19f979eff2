"""The model files that a server is given at its start."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from service.errors import CannotStart
from service.schemas import ALIAS_RULE, is_alias
from service.storage.files.local import checksum
from svm_core.errors import InvalidModelFile
from svm_core.formats import native
from svm_core.formats.disk import read_model
from svm_core.formats.libsvm import text as libsvm_text


@dataclass(frozen=True)
class Preloaded:
    alias: str
    path: Path
    content: bytes
    checksum: str
    summary: dict[str, Any]
    converted: bool  # From LIBSVM's format, so that `path` does not hold `content`.

    @property
    def id(self) -> str:
        """The same in every server that is given the file."""
        return self.checksum[:32]


def read_preloaded(alias: str, path: Path) -> Preloaded:
    if not is_alias(alias):
        raise CannotStart(f"Cannot serve {path} as {alias!r:.80}. An alias should {ALIAS_RULE}.")
    try:
        content = path.read_bytes()
        if converted := libsvm_text.is_model(content):
            content = native.dumps(read_model(path))
        summary = native.loads(content).summary.model_dump(mode="json")
    except OSError as error:
        raise CannotStart(f"Cannot serve {path} as {alias!r}: {error.strerror}. Check the path in --model.") from None
    except InvalidModelFile as error:
        raise CannotStart(f"Cannot serve {path} as {alias!r}. {error}") from None
    # Resolved, since a deployment may swap a link for one to another model.
    return Preloaded(alias, path.resolve(), content, checksum(content), summary, converted)
