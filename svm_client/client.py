"""The service's routes as methods."""

import math
import os
import re
import time
import uuid
import warnings
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any, Literal, Self

import httpx

from svm_client import errors, requests, tables
from svm_client.cells import column_name
from svm_client.connection import Connection
from svm_client.downloads import fetch, replacing
from svm_client.frames import Frame
from svm_client.progress import Progress, Report, reporting
from svm_client.requests import Rows
from svm_client.results import Alias, Label, Metrics, ModelInfo, Notice, Plot, Prediction, Result, Status
from svm_client.uploads import Uploads

Model = str | ModelInfo  # An id, an alias, or what `train` returned.
FilePath = str | os.PathLike[str]
File = FilePath | IO[bytes] | bytes
Format = Literal["native", "onnx", "libsvm", "libsvm-range"]

CONNECT_SECONDS, POLL_SECONDS, PAGE_ITEMS = 10.0, 0.5, 1000
# A wait outlasts a restart of the server, which takes its unfinished jobs up again.
OUTAGE_SECONDS = 60.0
SCORES = ("decision_values", "probabilities")
NAME = re.compile("[A-Za-z0-9][A-Za-z0-9._-]*")


class Client:
    """A connection to one server, which threads may share.

    `timeout` is the longest silence in seconds, and `retries` how often a request is repeated where that is safe.
    `progress` is a callback, True, False, or None for a bar in a terminal or a notebook. `options` go to httpx.
    """

    def __init__(
        self,
        url: str = "http://localhost:8000",
        key: str | None = None,
        *,
        timeout: float | httpx.Timeout | None = 300,
        retries: int = 4,
        progress: bool | Report | None = None,
        **options: Any,
    ) -> None:
        if isinstance(timeout, int | float):
            timeout = httpx.Timeout(timeout, connect=min(timeout, CONNECT_SECONDS))
        http = httpx.Client(base_url=url if "://" in url else f"http://{url}", timeout=timeout, **options)
        if key and (key := key.strip()):
            if not re.fullmatch("[!-~]+", key):  # httpx's own refusal would quote it.
                raise errors.InvalidSetting("The key has a space, or a character that is not ASCII. Copy it again.")
            http.headers["Authorization"] = f"Bearer {key}"
        self._connection, self._progress = Connection(http, retries), progress

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"Client({str(self._connection.http.base_url.copy_with(userinfo=b''))!r})"

    def close(self) -> None:
        self._connection.http.close()

    def train(
        self,
        rows: Any,
        target: Any = None,
        *,
        labels: Any = None,
        validation: Any = None,
        wait: bool | float = True,
        idempotency_key: str | None = None,
        progress: bool | Report | None = None,
        **settings: Any,
    ) -> ModelInfo:
        """Train on the column `target`, or on `labels`, with any setting of `/train`.

        `validation` is a share, rows, or `(rows, labels)`. With `wait` False or a number of seconds, the model
        may be unfinished when it is returned.
        """
        key = idempotency_key or uuid.uuid4().hex
        with self._uploads(progress) as uploads:
            # The server is not asked to wait, so that the id is known before the long part begins.
            body = requests.training_body(
                uploads, Rows.of(rows, labels), validation, settings | {"target": target, "wait": 0}
            )
            body["headers"] = body.get("headers", {}) | {"Idempotency-Key": key}
            try:
                info = ModelInfo(self._connection.json("POST", "/train", repeatable=True, **body))
            except (errors.ConnectionFailed, errors.ServerError, KeyboardInterrupt) as error:
                vars(error)["idempotency_key"] = key
                error.add_note(f"The server may have the job. Repeat the call with idempotency_key={key!r}.")
                raise
            return self._follow(info, math.inf if wait is True else wait, uploads.report)

    def wait(self, model: Model, timeout: float | None = None, *, progress: bool | Report | None = None) -> ModelInfo:
        """The model once it is ready. Raises its failure, or `TimedOut` after `timeout` seconds."""
        with reporting(self._progress if progress is None else progress) as report:
            info = self._follow(self.model(model), math.inf if timeout is None else timeout, report)
        if info.status != "ready":
            error = errors.TimedOut(f"Model {info.id} is still {info.status} after {timeout} s. Wait for it again.")
            error.model_id = info.id
            raise error
        return info

    def predict(self, model: Model, rows: Any, **settings: Any) -> list[Any]:
        """A label for each row. The settings are `threshold`, and the remedies for an ambiguous file."""
        if settings.keys() & {"include", "keep"}:
            raise errors.InvalidSetting("predict gives only labels. For include and keep, call predict_table.")
        answer = self.answer(model, rows, **settings)
        _warn(answer.warnings)
        return answer.predictions

    def predict_table(
        self, model: Model, rows: Any, *, include: str | Iterable[str] = (), keep: Any = (), **settings: Any
    ) -> Any:
        """The columns of the CSV answer: in a frame of the kind given, as records for records, or else in a dict."""
        given, asked = Rows.of(rows), requests.spelled({"include": include or (), "keep": () if keep is None else keep})
        frame = given.data if isinstance(given.data, Frame) else None
        kept = tables.kept_positions(frame, asked.pop("keep")) if frame else {}
        asked["include"] += self._scores_of(model)
        answer = self._predict(_name(model), given, settings | asked)
        _warn(answer.warnings)
        columns = tables.all_columns(answer)
        if frame:
            return frame.table(dict(zip(tables.told_apart(list(kept), columns), kept.values(), strict=True)), columns)
        if given.are_records:
            return [dict(zip(columns, cells, strict=True)) for cells in zip(*columns.values(), strict=True)]
        return columns

    def answer(self, model: Model, rows: Any, **settings: Any) -> Prediction:
        """The whole answer of `/predict`, with the `model_id` that gave it. Its `warnings` are only listed."""
        return self._predict(_name(model), Rows.of(rows), settings)

    def evaluate(self, model: Model, rows: Any, target: Any = None, *, labels: Any = None, **settings: Any) -> Metrics:
        """Scores on `labels`, or on the column `target`, which by default is the one trained on."""
        path = f"{_path(model)}/evaluate"
        with self._uploads() as uploads:
            body = requests.body(uploads, Rows.of(rows, labels), settings | {"target": target})
            metrics = Metrics(self._connection.json("POST", path, repeatable=True, **body))
        _warn(metrics.warnings)
        return metrics

    def model(self, model: Model) -> ModelInfo:
        return ModelInfo(self._get(_path(model)))

    def models(
        self,
        *,
        status: Status | None = None,
        tag: str | Iterable[str] | Mapping[str, Label] = (),
        limit: int | None = None,
    ) -> list[ModelInfo]:
        """All of them, or the newest `limit`. `tag` is `name` or `name:value`, several of those, or a dict."""
        if isinstance(tag, Mapping):
            tag = [f"{name}:{column_name(value)}" for name, value in tag.items()]
        tags = [tag] if isinstance(tag, str) else list(tag)
        return list(map(ModelInfo, self._items("/models", limit, status=status, tag=tags)))

    def support_vectors(self, model: Model, *, limit: int | None = None) -> list[Result]:
        return list(map(Result, self._items(f"{_path(model)}/support-vectors", limit)))

    def delete(self, model: Model) -> None:
        """Delete a model, and stop its training. No alias may point at it."""
        self._connection.json("DELETE", _path(model), repeatable=False)

    def aliases(self) -> list[Alias]:
        return list(map(Alias, self._items("/aliases", None)))

    def alias(self, alias: str) -> Alias:
        """With its `history`."""
        return Alias(self._get(f"/aliases/{_name(alias)}"))

    def set_alias(self, alias: str, model: Model) -> Alias:
        # A repetition could undo a move that someone else made in between.
        path, target = f"/aliases/{_name(alias)}", {"model_id": _name(model)}
        return Alias(self._connection.json("PUT", path, repeatable=False, json=target))

    def delete_alias(self, alias: str) -> None:
        self._connection.json("DELETE", f"/aliases/{_name(alias)}", repeatable=False)

    def download(
        self, model: Model, path: FilePath | None = None, format: Format = "native", *, number_classes: bool = False
    ) -> Path:
        """Write the model's file, whole or not at all. In a folder, by default this one, it is named for the model.

        A LIBSVM model gets its range file beside it, as `PATH.range`.
        """
        target = Path(path or ".").expanduser()
        if target.is_dir():
            ending = {"native": "svm", "libsvm": "model", "libsvm-range": "model.range"}.get(format, format)
            target /= f"{_name(model)}.{ending}"
        # LIBSVM's two files must be of one model, even if its alias moves.
        route = f"{_path(self.model(model) if format == 'libsvm' else model)}/file"
        with reporting(self._progress) as report, replacing(target) as file:
            query = {"format": format, "number_classes": number_classes}
            fetch(self._connection, route, query, file, report)
            if format == "libsvm":
                try:
                    with replacing(ranges := Path(f"{target}.range")) as second:
                        fetch(self._connection, route, query | {"format": "libsvm-range"}, second, report)
                except errors.CannotExport:  # It needs none, and an earlier model's would be applied to it.
                    ranges.unlink(missing_ok=True)
        return target

    def export(
        self, model: Model, format: Format, path: FilePath | None = None, *, number_classes: bool = False
    ) -> Path:
        """`download`, with the format first, as in the library."""
        return self.download(model, path, format, number_classes=number_classes)

    def import_model(self, file: File, *, range: File | None = None, **settings: Any) -> ModelInfo:
        """Store our own file or LIBSVM's, with an `alias`, `tags` or `n_columns`. `range` defaults to `FILE.range`."""
        if range is None and isinstance(file, str | os.PathLike) and Path(file).suffix != ".svm":
            range = beside if (beside := Path(f"{os.fspath(file)}.range").expanduser()).is_file() else None
        with self._uploads() as uploads:
            files = {"file": uploads.of_file(file)} | ({} if range is None else {"range": uploads.of_file(range)})
            body = requests.form(files, settings)
            return ModelInfo(self._connection.json("POST", "/models", repeatable=False, **body))

    def plots(self, model: Model) -> list[str]:
        """The names of the plots that the model has."""
        return [plot["name"] for plot in self._get(f"{_path(model)}/plots")["items"]]

    def plot(
        self,
        model: Model,
        name: str,
        path: FilePath | None = None,
        *,
        format: Literal["svg", "png"] | None = None,
        x: Any = None,
        y: Any = None,
        column: Any = None,
        theme: Literal["light", "dark"] | None = None,
    ) -> Plot:
        """A picture, which is also written to `path` if one is given. Its ending then decides the format."""
        ending = format or (Path(path).suffix[1:].lower() if path else "svg")
        if ending not in ("svg", "png"):
            raise errors.InvalidSetting(f"A plot cannot be written as {ending!r:.20}. Choose svg or png.")
        given = {"x": x, "y": y, "column": column, "theme": theme}
        options = {key: column_name(value) for key, value in given.items() if value is not None}
        route = f"{_path(model)}/plots/{_name(name)}.{ending}"
        plot = Plot(ending, self._connection.call("GET", route, httpx.Response.read, repeatable=True, params=options))
        if path:
            plot.save(path)
        return plot

    @contextmanager
    def _uploads(self, progress: bool | Report | None = None) -> Iterator[Uploads]:
        with reporting(self._progress if progress is None else progress) as report, Uploads(report) as uploads:
            yield uploads

    def _get(self, path: str, **query: Any) -> Any:
        params = {name: value for name, value in query.items() if value is not None}
        return self._connection.json("GET", path, repeatable=True, params=params)

    def _items(self, path: str, limit: int | None, **query: Any) -> list[Any]:
        items: list[Any] = []
        cursor = None
        while room := PAGE_ITEMS if limit is None else min(PAGE_ITEMS, limit - len(items)):
            page = self._get(path, limit=room, cursor=cursor, **query)
            items += page["items"]
            if (cursor := page["next"]) is None:
                break
        return items

    def _predict(self, name: str, rows: Rows, settings: dict[str, Any]) -> Prediction:
        with self._uploads() as uploads:
            body = requests.body(uploads, rows, settings | {"model_id": name})
            return Prediction(self._connection.json("POST", "/predict", repeatable=True, **body))

    def _scores_of(self, model: Model) -> list[str]:
        """Those that the model has. `/v2` tells that even to the predict key."""
        try:
            described = self._get(f"/v2/models/{_name(model)}")
        except (errors.AccessDenied, errors.NotFound, errors.Conflict):
            return []  # `/predict` refuses it too, and with a code.
        return [each["name"] for each in described["outputs"] if each["name"] in SCORES]

    def _follow(self, info: ModelInfo, seconds: float, report: Report) -> ModelInfo:
        """Until the training ends, or the time is up. Whatever is raised on the way names the model."""
        last_heard = time.monotonic()
        deadline, way_back = last_heard + seconds, f"client.wait({info.id!r})"
        try:
            while True:
                report(Progress(info.status, info.progress, info.id))
                if info.error is not None:
                    raise errors.error_for(info.error.code, info.error.detail)
                if info.status == "ready" or (left := deadline - time.monotonic()) <= 0:
                    return info
                next_poll = time.monotonic() + (pause := min(left, POLL_SECONDS, self._half_timeout()))
                try:
                    info, last_heard = ModelInfo(self._get(_path(info), wait=pause)), time.monotonic()
                except (errors.ConnectionFailed, errors.ServerBusy, errors.ServerError) as error:
                    if not self._connection.retries or time.monotonic() > last_heard + OUTAGE_SECONDS:
                        error.add_note(f"The server keeps the job. Wait for it again with {way_back}.")
                        raise
                if info.status not in ("ready", "failed"):  # A server that is stopping answers at once.
                    time.sleep(max(0, next_poll - time.monotonic()))
        except errors.SvmError as error:
            error.model_id = info.id
            raise
        except KeyboardInterrupt:
            interrupted = errors.Interrupted(f"The training goes on. Wait with {way_back}, or stop it by deleting it.")
            interrupted.model_id = info.id
            raise interrupted from None

    def _half_timeout(self) -> float:
        return (self._connection.http.timeout.read or math.inf) / 2


def _name(model: Model) -> str:
    """Checked, since it becomes part of an address."""
    name = model.id if isinstance(model, ModelInfo) else model
    if not isinstance(name, str):
        raise errors.InvalidSetting(f"A model is named by its id or an alias, not by a {type(name).__name__}.")
    if not NAME.fullmatch(name):
        raise errors.InvalidSetting(
            f"{name!r:.80} cannot be a name. Begin with an ASCII letter or digit; '.', '_' and '-' may follow too."
        )
    return name


def _path(model: Model) -> str:
    return f"/models/{_name(model)}"


def _warn(notices: list[Notice] | None) -> None:
    for notice in notices or ():
        place = f"Column {notice.column!r}: " if notice.column and repr(notice.column) not in notice.detail else ""
        warning = errors.SvmWarning(place + notice.detail)
        warning.code, warning.column, warning.count = notice.code, notice.column, notice.count
        warnings.warn(warning, stacklevel=3)
