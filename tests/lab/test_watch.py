from pcdata.imaging.encode import jpeg_bytes
from pcdata.lab.ingestion.batches import list_batches
from pcdata.lab.watching import watch
from pcdata.workers import IN_PROCESS


class Script:
    """In place of the stop event: takes a step whenever the watch would wait."""

    def __init__(self, steps):
        self.steps, self.is_over = steps, False

    def wait(self, seconds):
        self.is_over = next(self.steps, True)

    def is_set(self):
        return self.is_over


def test_files_are_judged_once_they_are_whole(issued, artwork, photograph, tmp_path):
    inbox, arrivals = tmp_path / "inbox", []
    inbox.mkdir()
    content = jpeg_bytes(photograph([artwork(issued, 3)])[0])

    def steps():
        (inbox / "slow.jpg").write_bytes(content[: len(content) // 2])
        (inbox / "next.jpg.part").write_bytes(b"under way")
        yield from [False] * 4
        assert not arrivals
        (inbox / "slow.jpg").write_bytes(content)
        yield from [False] * 2
        assert len(arrivals) == 1
        (inbox / "desk.jpg").write_bytes(jpeg_bytes(photograph([])[0]))
        yield from [False] * 3

    result = watch(issued, inbox, arrivals.append, stop=Script(steps()), jobs=IN_PROCESS)
    seen = [(a.source, a.card_number, a.status, a.reason) for a in arrivals]
    assert seen == [("slow.jpg", 3, "accepted", None), ("desk.jpg", None, "rejected", "no-card")]
    assert (result.batch, result.new, result.junk) == (1, 2, 1)
    assert [(batch.sources, batch.finished) for batch in list_batches(issued).batches] == [
        (2, True)
    ]
    assert "slow.jpg" in (issued / "manifest.jsonl").read_text()
