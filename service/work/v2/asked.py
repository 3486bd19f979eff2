"""An inference request's whole work, from its body to its reply, as a child does it."""

from service.work.child_cache import Ask, borrow
from service.work.v2.exchange import Heading, Reply, read_inquiry, reply, split
from service.work.v2.packing import Body
from svm_core.runtime.threads import available_cores


def infer(heading: Heading, body: Body, most_body_bytes: int, most_answer_bytes: int, *, ask: Ask) -> Reply:
    _, model = borrow(ask, heading["model_version"])
    document, binary = split(body.unpacked(most_body_bytes), body.json_length)
    return reply(model, heading, read_inquiry(document), binary, most_answer_bytes, available_cores(), in_pieces=True)
