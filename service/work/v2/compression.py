"""A body that was sent compressed, unpacked within a limit."""

import zlib

from service.errors import BodyTooLarge, InvalidJson
from svm_core.data.readers import limits

ENCODINGS = ("gzip", "deflate")
_GZIP_OR_ZLIB = zlib.MAX_WBITS | 32


def unpacked(body: bytes, encoding: str, max_bytes: int) -> bytes:
    if encoding not in ENCODINGS:
        raise InvalidJson(f"Content-Encoding cannot be {encoding!r:.40}. Use gzip or deflate, or send the body plain.")
    most = min(max_bytes, max(limits.ALWAYS_UNPACKED_BYTES, limits.MOST_EXPANSION * len(body)))
    damaged = InvalidJson(f"The body is not one whole {encoding} stream. Compress it again, or drop Content-Encoding.")
    stream = zlib.decompressobj(_GZIP_OR_ZLIB)
    try:
        plain = stream.decompress(body, most + 1)
    except zlib.error:
        raise damaged from None
    if len(plain) > most:
        raise BodyTooLarge(
            f"The body decompresses to more than {most:,} bytes, the limit for {len(body):,} compressed bytes. "
            "Send fewer rows at a time."
        )
    if not stream.eof or stream.unused_data:
        raise damaged
    return plain
