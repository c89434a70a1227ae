import pcdata


def test_each_photo_gets_the_status_that_it_deserves(built):
    rows = list(pcdata.open(built).samples())
    odd = {row.source: (row.status, row.reason, row.card_number) for row in rows if row.reason}
    assert odd == {
        "nothing.jpg": ("rejected", "no-card", None),
        "codeless.jpg": ("review", "codes-unreadable", None),
        "swapped.jpg": ("review", "portrait-differs", 5),
        "covered.jpg": ("rejected", "portrait-covered", 6),
    }
    for row in rows:
        if row.source.startswith("card-"):
            assert row.card_number == int(row.source.split("-")[1])
            assert row.subject == f"subject-{'abcdefghij'[row.card_number - 1]}"
            assert row.graphic_code_read
    assert sorted(row.card_number for row in rows if row.source == "several.jpg") == [1, 2, 3]
