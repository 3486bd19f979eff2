"""Which keys a server asks for: those that were set, or one that its first start made."""

import logging
import os
import re
import secrets
from contextlib import suppress
from pathlib import Path

from pydantic import SecretStr

from service.errors import CannotStart
from service.settings import Settings
from service.storage.files.folder import drafting, sync

KEY_FILE = "api-key"

log = logging.getLogger(__name__)


def with_keys(settings: Settings) -> Settings:
    """The same settings, with `api_key` and `predict_key` as they are to be enforced."""
    api_key = _configured("SVM_API_KEY", settings.api_key, settings.api_key_file)
    predict_key = _configured("SVM_PREDICT_KEY", settings.predict_key, settings.predict_key_file)
    if api_key and api_key == predict_key:
        raise CannotStart("SVM_PREDICT_KEY is the same as SVM_API_KEY, so it would allow everything. Choose another.")
    if (api_key or predict_key) and settings.auth == "off":
        log.warning("A key is set, so it is required in spite of SVM_AUTH=off.")
    if not api_key and (predict_key or not settings.is_local):
        if not (settings.read_only or settings.database_url):
            api_key = _kept_in(settings.data_dir.absolute() / KEY_FILE)
        elif not predict_key:
            who = "a read-only server" if settings.read_only else "a server with SVM_DATABASE_URL"
            raise CannotStart(
                f"Listening on {settings.listen_host} needs a key, and {who} never makes one up. "
                "Set SVM_API_KEY or SVM_API_KEY_FILE; or SVM_AUTH=off, if only trusted callers can reach the port."
            )
    return settings.model_copy(update={"api_key": api_key, "predict_key": predict_key})


def _configured(name: str, key: SecretStr | None, file: Path | None) -> SecretStr | None:
    if key and file:
        raise CannotStart(f"Both {name} and {name}_FILE are set. Keep one.")
    if file:  # Its path goes unquoted, in case it is the key, set by mistake.
        return _read(file, f"the file that {name}_FILE names")
    return _checked(key.get_secret_value(), name) if key else None


def _read(file: Path, source: str) -> SecretStr:
    try:
        return _checked(file.read_text("utf-8-sig", "replace"), source)
    except OSError as error:
        raise CannotStart(f"Cannot read {source}: {error.strerror}.") from None


def _checked(text: str, source: str) -> SecretStr:
    if not re.fullmatch(r"[!-~]{1,1000}", key := text.strip()):
        raise CannotStart(
            f"There is no usable key in {source}. A key is up to 1,000 ASCII characters on one line, "
            "without spaces; `openssl rand -hex 32` makes one."
        )
    return SecretStr(key)


def _kept_in(file: Path) -> SecretStr:
    try:
        if not file.exists():
            file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            draft, key = file.with_name(f"{KEY_FILE}.{secrets.token_hex(8)}"), f"{secrets.token_hex(32)}\n"
            with drafting(draft, key.encode()), suppress(FileExistsError):
                sync(draft)
                os.link(draft, file)  # Of two servers that start together, the first wins.
    except OSError as error:
        raise CannotStart(
            f"Cannot keep a key in {file}: {error.strerror}. "
            "Choose a writable folder with --data-dir, or set SVM_API_KEY."
        ) from None
    log.info("Requests need the key in %s (send it as 'Authorization: Bearer KEY').", file)
    return _read(file, str(file))
