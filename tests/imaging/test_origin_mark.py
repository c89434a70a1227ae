import io

import numpy as np
import PIL.Image
import pytest
from hypothesis import given
from hypothesis import strategies as st

import pcdata
from pcdata.imaging.decode import read_image
from pcdata.imaging.encode import crop_png_bytes, has_mark, jpeg_bytes, png_bytes, with_mark
from pcdata.imaging.formats import WORDS
from pcdata.lab.ingestion.sources import open_batch
from pcdata.simulation.portraits import draw_portrait
from pcdata.store.store import Store
from pcdata.workers import IN_PROCESS


def saved_again(content, format="JPEG", change=lambda picture: picture):
    """From the pixels alone, so that no metadata comes along."""
    file, pixels = io.BytesIO(), np.array(PIL.Image.open(io.BytesIO(content)))
    change(PIL.Image.fromarray(pixels)).save(file, format)
    assert WORDS not in file.getvalue()
    return file.getvalue()


def origins(root, files, **fields):
    with open_batch(store := Store(root), "test") as batch:
        added = {name: batch.add_bytes(files[name], name, **fields) for name in files}
    return {name: store.sources[each.sha256].origin for name, each in added.items()}


@given(st.integers(1, 300), st.integers(1, 300), st.integers(0, 255), st.integers(0, 60))
def test_the_mark_is_faint_and_never_there_by_chance(width, height, level, noise):
    rng = np.random.default_rng([width, height])
    picture = rng.normal(level, noise, (height, width, 3)).clip(0, 255).astype(np.uint8)
    marked = with_mark(picture)
    assert not has_mark(picture)
    assert abs(marked.astype(int) - picture).max() <= 3
    assert has_mark(marked) or min(width, height) < 96 or noise > 20


@given(st.integers(1, 40), st.integers(1, 40), st.sampled_from([(), (3,)]))
def test_a_crop_is_saved_without_loss(width, height, colours):
    picture = np.random.default_rng(width).integers(0, 256, (height, width, *colours), np.uint8)
    saved = PIL.Image.open(io.BytesIO(crop_png_bytes(picture[::-1])))
    assert np.array_equal(saved, picture[::-1])


@pytest.mark.parametrize("encode", [png_bytes, crop_png_bytes, jpeg_bytes])
def test_the_words_are_where_other_programs_keep_them(encode):
    picture = PIL.Image.open(io.BytesIO(encode(draw_portrait(0), simulated=True)))
    picture.load()
    assert WORDS in picture.info["xmp"]
    assert picture.info.get("comment", picture.info.get("Comment")) in (WORDS, WORDS.decode())


def test_a_simulated_portrait_stays_so_however_it_is_saved(issued, faces, tmp_path):
    (tmp_path / "in").mkdir()
    (tmp_path / "in/a.jpg").write_bytes((faces / "subject-a.jpg").read_bytes())
    pcdata.simulate(tmp_path / "in", tmp_path / "out", jobs=IN_PROCESS)
    (content,) = (path.read_bytes() for path in (tmp_path / "out").glob("*.png"))
    files = {
        "renamed.png": content,
        "stripped.png": saved_again(content, "PNG"),
        "compressed.jpg": saved_again(content),
        "smaller.jpg": saved_again(content, change=lambda p: p.resize((360, 450))),
        "turned.tif": saved_again(content, "TIFF", lambda p: p.rotate(90, expand=True)),
        "grey.webp": saved_again(content, "WEBP", lambda p: p.convert("L")),
    }
    found = origins(issued, files, role="portrait", origin="imported")
    assert found == dict.fromkeys(files, "simulated")


@pytest.mark.parametrize("encode", [png_bytes, jpeg_bytes])
def test_a_simulated_recapture_says_which_kind_it_is(tmp_path, encode):
    with open_batch(store := Store.create(tmp_path / "lab", "{}"), "test") as batch:
        for kind, truth in (("grey-copy", {"presentation": "grey-copy"}), ("direct", None)):
            content = encode(draw_portrait(0), simulated=True, presentation=kind)
            source = store.sources[batch.add_bytes(content, "a").sha256]
            assert (source.origin, source.truth) == ("simulated", truth)


def test_only_the_first_releases_own_names_are_evidence(issued):
    names = {
        "a-simulated-office-laser-1-0001.png": "simulated",
        "simulated-office-laser-0-00003-001.jpg": "simulated",
        "simulated-forged-0123456789abcdef.png": "simulated",
        "simulated-border-check-01.jpg": "real",
        "not-simulated-7.png": "real",
    }
    files = {name: png_bytes(draw_portrait(0)[n:]) for n, name in enumerate(names)}
    assert origins(issued, files) == names


def test_simulated_photos_and_their_crops_come_back_simulated(issued, edit_recipe, add_photos):
    edit_recipe(issued, simulate=[{"rig": "flatbed-300", "photos_per_card": 1}])
    pcdata.build(issued, jobs=IN_PROCESS)
    rows, store = list(pcdata.open(issued).samples()), Store(issued)
    assert {row.status for row in rows} == {"accepted"}
    for crop in (issued / rows[0].face, issued / rows[0].card):
        assert WORDS in crop.read_bytes()
        assert has_mark(read_image(crop))
    photo = store.source_path(store.sources[rows[0].source_sha256]).read_bytes()
    files = {"IMG_1.jpg": saved_again(photo), "IMG_2.jpg": (issued / rows[0].card).read_bytes()}
    assert [row.origin for row in add_photos(issued, files)] == ["simulated"] * 2
