"""How the server is set up: flags, else `SVM_*` environment variables, else these defaults."""

from pathlib import Path

from pydantic import Field, SecretStr, ValidationError
from pydantic_settings import BaseSettings, SettingsConfigDict

from service.errors import CannotStart


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="SVM_", env_ignore_empty=True, frozen=True)

    # Not SVM_PORT, which Kubernetes sets by itself for a service called "svm".
    listen_host: str = "127.0.0.1"
    listen_port: int = Field(8000, ge=0, le=65535)
    data_dir: Path = Path("svm-data")
    # Two, so that a long job does not hold up the short ones.
    trainers: int = Field(2, ge=1, le=256)
    max_training_seconds: float = Field(3600, gt=0, le=1e9)
    max_body_bytes: int = Field(512 * 2**20, ge=1)
    model_cache_bytes: int = Field(2**30, ge=0)
    max_queued_jobs: int = Field(1000, ge=1)
    max_job_memory_bytes: int | None = Field(None, ge=1)
    read_only: bool = False
    models: dict[str, Path] = {}
    database_url: SecretStr | None = None
    storage_url: str | None = None
    dask_scheduler: str | None = None


def load_settings(**flags: object) -> Settings:
    given = {name: value for name, value in flags.items() if value is not None}
    try:
        return Settings(**given)  # type: ignore[arg-type]
    except ValidationError as error:
        problem = error.errors()[0]
        name = str(problem["loc"][0])
        source = f"The {name.replace('_', ' ')}" if name in given else f"SVM_{name.upper()}"
        raise CannotStart(f"{source} cannot be {problem['input']!r}. {problem['msg']}.") from None
