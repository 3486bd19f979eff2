import tempfile
from multiprocessing.context import ForkProcess

import pytest

from service.monitoring.counters import Counters


@pytest.mark.filterwarnings("ignore:.*use of fork")
def test_workers_share_counts_and_need_no_writable_folder(monkeypatch, tmp_path):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "absent"))
    counters = Counters(2)

    def count_as_the_second():
        counters.worker = 1
        counters.count(3, 200, 0.25)

    (second := ForkProcess(target=count_as_the_second)).start()
    counters.count(3, 200, 0.5)
    second.join()

    assert (counters.totals(3).outcomes, counters.totals(3).seconds) == ({200: 2}, 0.75)
