import pcdata
from pcdata.imaging.encode import jpeg_bytes
from pcdata.workers import IN_PROCESS


def test_counts_and_the_reshoot_list(built, edit_recipe):
    edit_recipe(built, captures_per_card=3)
    status = pcdata.status(built)
    counts = status.counts
    assert (counts.samples, counts.accepted, counts.review, counts.rejected) == (27, 23, 2, 2)
    assert status.up_to_date
    assert status.coverage.by_device == {"phone": 23 - counts.near_duplicates}
    assert [reshoot.number for reshoot in status.reshoot] == list(range(4, 11))
    assert status.reshoot[2].reasons == {"portrait-covered": 1}
    assert 0 < status.disk.needed_bytes < 7 * 4_000_000
    assert status.reshoot_list.read_text().count("data:image/jpeg") == 7


def test_each_rig_is_wanted_and_its_name_stays_text(
    issued, edit_recipe, artwork, photograph, add_photos
):
    edit_recipe(issued, rigs=["Window", "<b>lamp"], captures_per_card=1)
    add_photos(issued, {"a.jpg": jpeg_bytes(photograph([artwork(issued, 1)])[0])}, rig="window")
    pcdata.cards(issued, reprint=[1])
    status = pcdata.status(issued)
    assert (status.coverage.wanted, status.coverage.missing) == (20, 19)
    assert (status.reshoot[-1].number, status.reshoot[-1].missing) == (11, {"<b>lamp": 1})
    assert "<b>lamp" not in status.reshoot_list.read_text()


def test_a_stale_build_says_so(built, edit_recipe):
    edit_recipe(built, output={"face_dpi": 300})
    assert not pcdata.status(built).up_to_date
    pcdata.build(built, jobs=IN_PROCESS)
    assert pcdata.status(built).up_to_date
