import asyncio
import json
import logging

import pytest

from service.monitoring.logs import JsonFormatter, TextFormatter

CELL = "a private cell"


@pytest.mark.parametrize("formatter", [JsonFormatter(), TextFormatter()])
def test_a_traceback_has_frames_and_types_but_no_messages(caplog, formatter):
    try:
        try:
            float(CELL)
        except ValueError as error:
            raise KeyError(CELL) from error
    except KeyError:
        logging.getLogger("service.jobs").exception("Model %s failed.", "m1", extra={"outcome": "failed"})
    text = formatter.format(*caplog.records)
    assert all(part in text for part in ("Model m1 failed.", "outcome", "float(CELL)", "ValueError", "KeyError"))
    assert CELL not in text


def test_a_librarys_message_loses_its_values(caplog):
    async def fail_in_a_callback():
        asyncio.get_running_loop().call_soon(float, CELL)
        await asyncio.sleep(0)

    asyncio.run(fail_in_a_callback())
    logging.getLogger("library").warning("Cannot read %r", CELL, extra={"row": CELL})
    lines = [JsonFormatter().format(record) for record in caplog.records]
    assert [json.loads(line)["message"] for line in lines] == ["Exception in callback float", "Cannot read %r"]
    assert CELL not in "".join(lines)
