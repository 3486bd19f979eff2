"""Speaking to an S3 store, and what its failures mean. A missing object is a `FileNotFoundError`, as in a folder."""

import base64
import errno
import hashlib
import io
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from typing import IO, Any
from urllib.parse import urlsplit

import boto3
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError

from service.errors import CannotStart
from service.storage.outages import Outage, Refused

CONNECT_SECONDS = 3
# Of silence: a large object may take longer in all.
CHECK_SECONDS, TRANSFER_SECONDS = 3, 10
# A larger object goes in parts of this size. One PUT takes at most 5 GB, and an object has at most 10,000 parts.
PART_BYTES = 64 * 2**20
# Waiting mends none of these.
WRONG_SET_UP = ("NoSuchBucket", "AccessDenied", "InvalidAccessKeyId", "SignatureDoesNotMatch", "InvalidBucketName")
# A request that gets one of these would get it again, unless its code is in `PASSING`.
FINAL_STATUSES = {*range(400, 500), 501, 507} - {408, 409, 429, 499}
PASSING = (
    *("RequestTimeout", "RequestTimeTooSkewed", "SlowDown", "Throttling", "ThrottlingException"),
    *("ExpiredToken", "TokenRefreshRequired", "BadDigest", "IncompleteBody", "NoSuchUpload"),
)


def connect() -> tuple[Any, Any]:
    """A client for transfers, and a less patient one for checks."""
    try:
        # boto3 itself reads only AWS_DEFAULT_REGION.
        session = boto3.Session(region_name=os.environ.get("AWS_REGION") or None)
        if session.get_credentials() is None:
            raise CannotStart(
                "SVM_STORAGE_URL is set, but there are no credentials for it. "
                "Set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or give the server a role."
            )
        client, checker = _client(session, TRANSFER_SECONDS, 2), _client(session, CHECK_SECONDS, 1)
        _check_endpoint(client.meta.endpoint_url)
    except BotoCoreError as error:  # Either message may quote an address with a password in it.
        raise CannotStart(f"Cannot use SVM_STORAGE_URL ({type(error).__name__}). Check the AWS_* variables.") from None
    except ValueError:
        raise CannotStart(
            "AWS_ENDPOINT_URL is malformed. Write it as http://host:port or https://host, "
            "with the keys in AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY."
        ) from None
    return client, checker


@contextmanager
def addressing(url: str, name: str, refusable: str | None = None) -> Iterator[dict[str, str]]:
    """Around a call on one object. Only the kind of failure is told: a message may quote an address with a secret.

    `refusable` names an action that is given up if it is refused for good.
    """
    bucket, _, key = f"{url}/{name}".removeprefix("s3://").partition("/")
    try:
        yield {"Bucket": bucket, "Key": key}
    except ClientError as error:
        code = str(error.response.get("Error", {}).get("Code"))
        if code == "NoSuchKey" or (code, error.operation_name) == ("404", "HeadObject"):
            raise FileNotFoundError(errno.ENOENT, f"It is not in {url}") from None
        status = error.response.get("ResponseMetadata", {}).get("HTTPStatusCode")
        if refusable and status in FINAL_STATUSES and code not in PASSING:
            raise Refused(f"{refusable} {name}", code) from None
        raise Outage("store", code) from None
    except BotoCoreError as error:
        raise Outage("store", type(error).__name__) from None


def put(client: Any, content: bytes | IO[bytes], where: dict[str, str]) -> None:
    """In parts by hand, since boto3's own transfers cannot give each the digest that Object Lock asks for."""
    file = io.BytesIO(content) if isinstance(content, bytes) else content
    size = file.seek(0, os.SEEK_END)
    file.seek(0)
    if size <= PART_BYTES:
        client.put_object(**_with_digest(file.read()), **where)
        return
    upload = where | {"UploadId": client.create_multipart_upload(**where)["UploadId"]}
    try:
        parts = []
        for number, part in enumerate(iter(partial(file.read, PART_BYTES), b""), 1):
            answer = client.upload_part(PartNumber=number, **_with_digest(part), **upload)
            parts.append({"PartNumber": number, "ETag": answer["ETag"]})
        client.complete_multipart_upload(MultipartUpload={"Parts": parts}, **upload)
    except BaseException:
        with suppress(BotoCoreError, ClientError):
            client.abort_multipart_upload(**upload)
        raise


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
