import cv2

from pcdata.imaging.encode import jpeg_bytes

PORTRAIT = slice(180, 900), slice(52, 612)


def test_a_lookalike_on_another_card_of_the_dataset_goes_to_review(
    issued, artwork, photograph, add_photos, edit_recipe
):
    edit_recipe(issued, thresholds={"min_likeness": 0.8, "max_occlusion": 0.5})
    swapped = artwork(issued, 1).copy()
    own, other = swapped[PORTRAIT], artwork(issued, 7)[PORTRAIT]
    swapped[PORTRAIT] = cv2.addWeighted(own, 0.3, other, 0.7, 0)
    (row,) = add_photos(issued, {"swapped.jpg": jpeg_bytes(photograph([swapped])[0])})
    assert row.measures.likeness > 0.85 and row.reason == "portrait-differs"
