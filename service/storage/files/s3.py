"""The objects under one prefix of an S3 bucket. Imported only if one is set."""

import base64
import errno
import hashlib
import io
import logging
import math
import os
import shutil
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from functools import partial
from typing import IO, Any
from urllib.parse import urlsplit

import boto3
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError

from service.errors import CannotStart
from service.storage.files.local import MARKER, Marker, Origin
from service.storage.outages import Heartbeat, Outage, Refused

HEARTBEAT_SECONDS = 2.0
CONNECT_SECONDS = 3
# Of silence: a large object may take longer in all.
CHECK_SECONDS, TRANSFER_SECONDS = 3, 10
# A larger object goes in parts of this size. One PUT takes at most 5 GB, and an object has at most 10,000 parts.
PART_BYTES = 64 * 2**20
# How long health shows a failure that may have passed, unless a success comes first.
TROUBLE_SECONDS = 25
# Waiting mends none of these.
WRONG_SET_UP = ("NoSuchBucket", "AccessDenied", "InvalidAccessKeyId", "SignatureDoesNotMatch", "InvalidBucketName")
# A request that gets one of these would get it again, unless its code is in `PASSING`.
FINAL_STATUSES = {*range(400, 500), 501, 507} - {408, 409, 429, 499}
PASSING = (
    *("RequestTimeout", "RequestTimeTooSkewed", "SlowDown", "Throttling", "ThrottlingException"),
    *("ExpiredToken", "TokenRefreshRequired", "BadDigest", "IncompleteBody", "NoSuchUpload"),
)

log = logging.getLogger(__name__)


class Bucket:
    """A missing object is a `FileNotFoundError`, as in a folder."""

    def __init__(self, url: str) -> None:
        self.url = url
        self._name, _, prefix = url.removeprefix("s3://").partition("/")
        self._prefix = prefix and f"{prefix}/"
        self._failing: dict[str, tuple[str, float]] = {}  # For each action whose last try failed: why, and until when.
        try:
            # boto3 itself reads only AWS_DEFAULT_REGION.
            session = boto3.Session(region_name=os.environ.get("AWS_REGION") or None)
            if session.get_credentials() is None:
                raise CannotStart(
                    "SVM_STORAGE_URL is set, but there are no credentials for it. "
                    "Set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or give the server a role."
                )
            self._client, self._checker = _client(session, TRANSFER_SECONDS, 2), _client(session, CHECK_SECONDS, 1)
            _check_endpoint(self._client.meta.endpoint_url)
        except BotoCoreError as error:  # Either message may quote an address with a password in it.
            raise CannotStart(
                f"Cannot use SVM_STORAGE_URL ({type(error).__name__}). Check the AWS_* variables."
            ) from None
        except ValueError:
            raise CannotStart(
                "AWS_ENDPOINT_URL is malformed. Write it as http://host:port or https://host, "
                "with the keys in AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY."
            ) from None
        self.heartbeat = Heartbeat("store", self._check, HEARTBEAT_SECONDS)

    def trouble(self) -> str | None:
        failing = [action for action, (_, until) in sorted(self._failing.items()) if time.monotonic() < until]
        return f"fails to {' or '.join(failing)} files" if failing else None

    def check_set_up(self) -> None:
        try:
            self.peek(MARKER)
        except Outage as outage:
            if outage.cause in WRONG_SET_UP:
                raise CannotStart(
                    f"The store refused {self.url} ({outage.cause}). Make the bucket, or correct SVM_STORAGE_URL and "
                    "the AWS_* variables. The server needs to get, put, delete and list objects."
                ) from None
            raise

    def peek(self, name: str) -> Marker | None:
        """A small object, if it is there. It is asked for even during an outage."""
        with suppress(FileNotFoundError), self._translating(name) as where:
            answer = self._checker.get_object(**where)
            written_at = written.timestamp() if (written := answer.get("LastModified")) else 0
            return Marker(answer["Body"].read().decode(errors="replace").strip(), Origin(self.url, written_at))
        return None

    def has(self, name: str) -> bool:
        with suppress(FileNotFoundError), self._calling(name) as where:
            return bool(self._client.head_object(**where))
        return False

    def put(self, name: str, content: bytes | IO[bytes]) -> None:
        file = io.BytesIO(content) if isinstance(content, bytes) else content
        size = file.seek(0, os.SEEK_END)
        file.seek(0)
        with self._watching("take"), self._calling(name, refusable=f"take {name}") as where:
            if size <= PART_BYTES:
                self._client.put_object(**_with_digest(file.read()), **where)
            else:
                self._put_in_parts(file, where)

    def put_aside(self, name: str, content: bytes) -> None:
        """A small object, whose fate says nothing of whether the store takes files."""
        with self._calling(name, refusable=f"take {name}") as where:
            self._client.put_object(**_with_digest(content), **where)

    def get(self, name: str, into: IO[bytes]) -> None:
        try:
            with (
                self._calling(name, refusable=f"give {name}") as where,
                closing(self._client.get_object(**where)["Body"]) as body,
            ):
                shutil.copyfileobj(body, into, 2**20)
        except Refused:
            self.peek(MARKER)  # To refuse everything is an outage, which queued jobs wait out.
            raise

    def delete(self, name: str) -> None:
        with self._watching("delete", logged=False), suppress(FileNotFoundError), self._calling(name) as where:
            self._client.delete_object(**where)

    def abort_parts(self, name: str) -> None:
        """Those of an object that was never completed, as far as our rights allow."""
        with suppress(Outage, FileNotFoundError), self._calling(name) as where:
            found = self._client.list_multipart_uploads(Bucket=self._name, Prefix=where["Key"])
            for upload in found.get("Uploads", ()):
                self._client.abort_multipart_upload(UploadId=upload["UploadId"], **where)

    def _put_in_parts(self, file: IO[bytes], where: dict[str, str]) -> None:
        """By hand, since boto3's own transfers cannot give each part the digest that Object Lock asks for."""
        upload = where | {"UploadId": self._client.create_multipart_upload(**where)["UploadId"]}
        try:
            parts = []
            for number, part in enumerate(iter(partial(file.read, PART_BYTES), b""), 1):
                answer = self._client.upload_part(PartNumber=number, **_with_digest(part), **upload)
                parts.append({"PartNumber": number, "ETag": answer["ETag"]})
            self._client.complete_multipart_upload(MultipartUpload={"Parts": parts}, **upload)
        except BaseException:
            with suppress(BotoCoreError, ClientError):
                self._client.abort_multipart_upload(**upload)
            raise

    def _check(self) -> None:
        try:
            self.peek(MARKER)
        except Outage:
            self._failing.clear()  # The outage explains them.
            raise

    @contextmanager
    def _watching(self, action: str, logged: bool = True) -> Iterator[None]:
        """A store that fails only at this would pass every check."""
        self.heartbeat.require()
        try:
            yield
        except (Outage, Refused) as failure:
            if logged and self._failing.get(action, ("", 0))[0] != failure.cause:
                log.error("The store at SVM_STORAGE_URL failed to %s a file: %s.", action, failure.cause)
            until = math.inf if isinstance(failure, Refused) else time.monotonic() + TROUBLE_SECONDS
            self._failing[action] = (failure.cause, until)
            raise
        self._failing.pop(action, None)

    @contextmanager
    def _calling(self, name: str, refusable: str | None = None) -> Iterator[dict[str, str]]:
        self.heartbeat.require()
        with self._translating(name, refusable) as where:
            yield where

    @contextmanager
    def _translating(self, name: str, refusable: str | None = None) -> Iterator[dict[str, str]]:
        """Only the kind of failure is told: a message may quote an address with a secret in it.

        `refusable` names an action that is given up if it is refused for good.
        """
        try:
            yield {"Bucket": self._name, "Key": self._prefix + name}
        except ClientError as error:
            code = str(error.response.get("Error", {}).get("Code"))
            if code == "NoSuchKey" or (code, error.operation_name) == ("404", "HeadObject"):
                raise FileNotFoundError(errno.ENOENT, f"It is not in {self.url}") from None
            status = error.response.get("ResponseMetadata", {}).get("HTTPStatusCode")
            if refusable and status in FINAL_STATUSES and code not in PASSING:
                raise Refused(refusable, code) from None
            raise Outage("store", code) from None
        except BotoCoreError as error:
            raise Outage("store", type(error).__name__) from None


def _with_digest(body: bytes) -> dict[str, object]:
    """A bucket with Object Lock takes nothing without one, and every store knows this kind."""
    return {"Body": body, "ContentMD5": base64.b64encode(hashlib.md5(body, usedforsecurity=False).digest()).decode()}


def _check_endpoint(url: str) -> None:
    """boto3 would find these only at the first request. A / in a password makes the rest of it a path."""
    parts = urlsplit(url)
    if parts.scheme not in ("http", "https") or parts.port == 0 or parts.query or "@" in parts.path + parts.fragment:
        raise ValueError


def _client(session: Any, read_seconds: float, attempts: int) -> Any:
    config = Config(
        connect_timeout=CONNECT_SECONDS,
        read_timeout=read_seconds,
        retries={"mode": "standard", "total_max_attempts": attempts},
        # Not every S3 store knows the newer checksum headers, and we keep checksums of our own.
        request_checksum_calculation="when_required",
        response_checksum_validation="when_required",
    )
    return session.client("s3", config=config)
