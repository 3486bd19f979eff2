"""Large bodies take memory and disk, so only a few are let in at once, and each must keep coming."""

import asyncio
import time

from starlette.types import Message, Receive

from service.errors import TooManyUploads, UploadStalled
from service.settings import Settings

SMALL_BYTES = 2**20
# So much must arrive in every `upload_stall_seconds`, or a trickle could hold a slot for ever.
PROGRESS_BYTES = 2**16


class Upload:
    """One request's body. It takes a place in `slots` once it is known to be large."""

    def __init__(self, receive: Receive, declared_bytes: int, slots: set["Upload"], settings: Settings) -> None:
        self._receive, self._declared_bytes, self._slots, self._settings = receive, declared_bytes, slots, settings
        self._bytes = 0
        self._patience = settings.upload_stall_seconds
        self._last_call: asyncio.TimerHandle | None = None

    async def receive(self) -> Message:
        if self._last_call:
            return await self._receive()
        self._take_slot_if_large()
        message = await self._next_message()
        if not message.get("more_body"):
            # The body is still to be parsed; but a request that goes on to wait for training is no upload.
            self._last_call = asyncio.get_running_loop().call_later(self._settings.upload_stall_seconds, self.end)
        return message

    def end(self) -> None:
        self._slots.discard(self)
        if self._last_call:
            self._last_call.cancel()

    def _take_slot_if_large(self) -> None:
        if self in self._slots or max(self._bytes, self._declared_bytes) <= SMALL_BYTES:
            return
        if len(self._slots) >= self._settings.max_concurrent_uploads:
            raise TooManyUploads(
                f"The server is at its limit of {len(self._slots)} large uploads at once. "
                "Try again shortly, or raise SVM_MAX_CONCURRENT_UPLOADS."
            )
        self._slots.add(self)

    async def _next_message(self) -> Message:
        began, strides = time.monotonic(), self._bytes // PROGRESS_BYTES
        try:
            async with asyncio.timeout(self._patience):
                message = await self._receive()
        except TimeoutError:
            raise UploadStalled(
                f"The body stalled after {self._bytes:,} bytes: less than {PROGRESS_BYTES:,} more came in "
                f"{self._settings.upload_stall_seconds:g} seconds. Send it again, or raise SVM_UPLOAD_STALL_SECONDS."
            ) from None
        self._bytes += len(message.get("body", b""))
        self._patience -= time.monotonic() - began
        if self._bytes // PROGRESS_BYTES > strides:
            self._patience = self._settings.upload_stall_seconds
        return message
