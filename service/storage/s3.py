"""The objects under one prefix of an S3 bucket. Imported only if one is set."""

import errno
import os
import shutil
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import IO, Any

import boto3
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError

from service.errors import CannotStart
from service.storage.outages import Outage, Pulse

PULSE_SECONDS = 2.0
CONNECT_SECONDS = 3
# Of silence: a large object may take longer in all.
CHECK_SECONDS, TRANSFER_SECONDS = 3, 10
# Waiting mends none of these.
REFUSALS = ("NoSuchBucket", "AccessDenied", "InvalidAccessKeyId", "SignatureDoesNotMatch", "InvalidBucketName")


class Bucket:
    """A missing object is a `FileNotFoundError`, as in a folder."""

    def __init__(self, url: str, probed_name: str) -> None:
        self.url = url
        self._name, _, prefix = url.removeprefix("s3://").partition("/")
        self._prefix = prefix and f"{prefix}/"
        try:
            # boto3 itself reads only AWS_DEFAULT_REGION.
            session = boto3.Session(region_name=os.environ.get("AWS_REGION") or None)
            if session.get_credentials() is None:
                raise CannotStart(
                    "SVM_STORAGE_URL is set, but there are no credentials for it. "
                    "Set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or give the server a role."
                )
            self._client, self._checker = _client(session, TRANSFER_SECONDS, 2), _client(session, CHECK_SECONDS, 1)
        except (BotoCoreError, ValueError) as error:
            raise CannotStart(f"Cannot use SVM_STORAGE_URL: {error}. Check the AWS_* variables.") from None
        self.pulse = Pulse("store", lambda: self._peek(probed_name), PULSE_SECONDS)

    def first_look(self, name: str) -> bytes | None:
        """A small object, if it is there. It tells a wrong set-up from an outage."""
        try:
            return self._peek(name)
        except Outage as outage:
            if outage.cause in REFUSALS:
                raise CannotStart(
                    f"The store refused {self.url} ({outage.cause}). Make the bucket, or correct SVM_STORAGE_URL and "
                    "the AWS_* variables. The server needs to get, put, delete and list objects."
                ) from None
            raise

    def put(self, name: str, content: bytes | IO[bytes]) -> None:
        with self._calling(name) as where:
            self._client.put_object(Body=content, **where)

    def get(self, name: str, into: IO[bytes]) -> None:
        with self._calling(name) as where, closing(self._client.get_object(**where)["Body"]) as body:
            shutil.copyfileobj(body, into, 2**20)

    def delete(self, name: str) -> None:
        with self._calling(name) as where:
            self._client.delete_object(**where)

    def _peek(self, name: str) -> bytes | None:
        try:
            with self._translating(name) as where:
                return bytes(self._checker.get_object(**where)["Body"].read())
        except FileNotFoundError:
            return None

    @contextmanager
    def _calling(self, name: str) -> Iterator[dict[str, str]]:
        self.pulse.require()
        with self._translating(name) as where:
            yield where

    @contextmanager
    def _translating(self, name: str) -> Iterator[dict[str, str]]:
        """Only the kind of failure is told: a message may quote an address with a secret in it."""
        try:
            yield {"Bucket": self._name, "Key": self._prefix + name}
        except ClientError as error:
            if (code := str(error.response.get("Error", {}).get("Code"))) == "NoSuchKey":
                raise FileNotFoundError(errno.ENOENT, f"It is not in {self.url}") from None
            raise Outage("store", code) from None
        except BotoCoreError as error:
            raise Outage("store", type(error).__name__) from None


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
