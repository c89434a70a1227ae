from datetime import date
from pathlib import Path

import pytest

import pcdata
from pcdata.cli.status import describe_status
from pcdata.imaging.encode import jpeg_bytes
from pcdata.lab.pipeline.coverage import still_wanted
from pcdata.lab.pipeline.held_back import compare_groups
from pcdata.model.events import BatchSettings
from pcdata.store.store import Store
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


def screen(root):
    return "\n".join(describe_status(Path("lab"), pcdata.status(root)))


def test_photos_with_no_rig_need_only_an_amendment(built, edit_recipe):
    edit_recipe(built, rigs=["window"], captures_per_card=2)
    page = pcdata.status(built).reshoot_list.read_text()
    for text in (page, screen(built)):
        assert "pcdata batches lab --amend 1 --rig RIG" in text
    assert f"As of {date.today()}" in page
    pcdata.amend_batch(built, 1, rig="window")
    pcdata.build(built, jobs=IN_PROCESS)
    assert "--amend" not in screen(built)


def test_recaptures_count_apart(built, edit_recipe, artwork, photograph, add_photos):
    edit_recipe(built, captures_per_card=3, recaptures={"screen": 1})
    before = pcdata.status(built).coverage
    # The pose and light of card-1-a.jpg, whose twin it would be as a direct capture.
    photo = jpeg_bytes(photograph([artwork(built, 1)], 0)[0], 90)
    (row,) = add_photos(built, {"screen.jpg": photo}, presentation="screen", instrument="tablet")
    assert (row.presentation, row.instrument, row.near_duplicate_of) == ("screen", "tablet", None)
    now = pcdata.status(built)
    assert (now.coverage.missing, now.coverage.by_card) == (before.missing, before.by_card)
    assert now.counts.recaptures == {"screen": 1}
    assert "Recaptures, screen: 1 of 10 wanted." in screen(built)
    assert "1 more as screen" in now.reshoot_list.read_text()
    for presentation, wanted in (("screen", 0), ("reprint", 3)):
        settings = BatchSettings(presentation=presentation)
        assert still_wanted(Store(built), settings)[row.card_id] == wanted


def test_variety_and_time_are_reported(built, edit_recipe):
    edit_recipe(built, captures_per_card=102)
    now = pcdata.status(built)
    assert now.variety.narrow == ["tilt", "distance", "light"]  # all head-on, under one lamp
    assert now.time_left.seconds == round(2.4 * now.coverage.missing)
    assert "Too narrow: tilt, distance, light." in screen(built)
    assert "about 40 minutes" in screen(built)


def test_the_share_held_back_is_given_for_each_group(built, edit_recipe, tmp_path):
    rows = [f"subject-{letter},{'x' if letter in 'ef' else 'y'}" for letter in "abcdefghij"]
    (tmp_path / "people.csv").write_text("\n".join(["subject,gender", *rows]))
    edit_recipe(built, subjects=str(tmp_path / "people.csv"))
    x, y = pcdata.status(built).held_back
    assert (x.value, x.subjects, x.captures, x.held_back, y.held_back) == ("x", 2, 6, 2, 0)
    assert "by gender: x 33% of 6, y 0% of 19" in screen(built)


@pytest.mark.parametrize(
    ("dark", "light", "is_worse"),
    [
        ([4, 3, 5, 4, 2, 6, 3, 4], [0, 1, 0, 0] * 6, True),
        ([10, 0, 0, 0, 0, 0, 0, 0], [0, 0, 0, 0] * 6, False),  # one damaged card
        ([2, 1, 3, 2, 0, 2, 1, 2], [2, 1, 0, 3] * 6, False),
        ([0] * 8, [0] * 24, False),
    ],
)
def test_a_group_fares_worse_only_beyond_chance(dark, light, is_worse):
    people = [("dark", held) for held in dark] + [("light", held) for held in light]
    table = {str(n): ({"tone": tone}, 10, held) for n, (tone, held) in enumerate(people)}
    assert [group.fares_worse for group in compare_groups(table)] == [is_worse, False]


def test_ages_are_compared_in_thirds():
    table = {str(age): ({"age": str(age)}, 10, 5 * (age >= 40)) for age in range(20, 50)}
    found = {group.value: group.fares_worse for group in compare_groups(table)}
    assert found == {"20 to 29": False, "30 to 39": False, "40 to 49": True}
