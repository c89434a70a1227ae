import io
import json
import shutil
import subprocess
import sys
from pathlib import Path

import cv2
import numpy as np
import PIL.Image
import pillow_heif
import pytest
import yaml

import pcdata
from pcdata.fiftyone_app import screens
from pcdata.fiftyone_app.previews import make_preview, preview_folder, preview_name
from pcdata.imaging.decode import read_image
from pcdata.imaging.geometry import homography_between, outline_of
from pcdata.lab.curation.corners import correct_corners
from pcdata.lab.curation.decisions import annotate
from pcdata.lab.curation.labels import relabel
from pcdata.lab.curation.overview import overview
from pcdata.lab.ingestion.sources import open_batch
from pcdata.removal import forget
from pcdata.store.shelf import Shelf
from pcdata.store.store import Store
from pcdata.workers import IN_PROCESS


def row(dataset, source):
    rows = map(json.loads, (dataset / "manifest.jsonl").read_text().splitlines())
    return next(row for row in rows if row["source"] == source)


def group_of(mirror, source):
    return mirror.dataset.get_group(mirror.dataset.match({"source": source}).first().group.id)


def sources_in(mirror, view):
    return mirror.dataset.load_saved_view(view).values("source")


def add(dataset, files, **fields):
    with open_batch(Store(dataset), "test") as batch:
        for name, content in files.items():
            batch.add_bytes(content, name, **fields)
    pcdata.build(dataset, jobs=IN_PROCESS)


def test_groups_slices_and_saved_views(built, mirrored):
    with mirrored(built) as mirror:
        group, known = group_of(mirror, "card-1-a.jpg"), row(built, "card-1-a.jpg")
        assert set(group) == {"photo", "card", "face", "original"}
        for sample in group.values():
            sample.validate()
            assert (sample.status, sample.subject, sample.device) == (
                "accepted",
                "subject-a",
                "phone",
            )
            assert sample.sharpness == known["measures"]["sharpness"]
            assert sample.match_score > sample.impostor_score
        size = read_image(Path(group["face"].filepath)).shape[1::-1]
        assert np.allclose(
            np.multiply(group["face"].landmarks.points, size) - 0.5, known["landmarks"]
        )
        assert group["face"].outline is None and group["photo"].landmarks is None

        assert sources_in(mirror, "needs review") == ["codeless.jpg", "swapped.jpg"]
        assert sources_in(mirror, "rejected by reason") == ["covered.jpg"]
        assert len(sources_in(mirror, "random audit")) == 23
        scores = mirror.dataset.load_saved_view("worst genuine scores").values("match_score")
        assert len(scores) == 23 and scores == sorted(scores)
        scores = mirror.dataset.load_saved_view("closest impostors").values("impostor_score")
        assert scores == sorted(scores, reverse=True)

        mirror.show_no_card(True)
        assert sources_in(mirror, "rejected by reason") == ["nothing.jpg", "covered.jpg"]
        mirror.show_no_card(False)
        assert "nothing.jpg" not in mirror.dataset.values("source")

        written = mirror.dataset.values("last_modified_at")
        mirror.refresh()
        assert mirror.dataset.values("last_modified_at") == written


def test_a_views_limit_counts_captures_and_a_forgery_shows_its_print(
    doubtful_once, tmp_path, mirrored, monkeypatch
):
    lab = shutil.copytree(doubtful_once, tmp_path / "lab")
    with mirrored(lab) as mirror:
        monkeypatch.setattr("pcdata.fiftyone_app.saved_views._AUDITED", 20)
        monkeypatch.setattr("pcdata.fiftyone_app.saved_views._EXTREMES", 20)
        mirror.refresh()
        for name in ("random audit", "worst genuine scores", "closest impostors"):
            stages = mirror.dataset.load_saved_view(name)
            every_slice = stages.select_group_slices(["photo", "face"]).count_values("role")
            assert every_slice == {"capture": 2 * 20}

        forged = group_of(mirror, "forged.jpg")
        face, printed = (read_image(Path(forged[name].filepath)) for name in ("face", "original"))
        small = [cv2.resize(p, (35, 45), interpolation=cv2.INTER_AREA) for p in (face, printed)]
        assert (
            forged["photo"].attack == "swap"
            and np.corrcoef(np.reshape(small, (2, -1)))[0, 1] > 0.97
        )
    assert sum(map(sum, overview(Store(lab)).by_device.values())) == 23


def test_outlines_sit_on_the_cards_of_turned_jpeg_and_heic(issued, artwork, photograph, mirrored):
    card = artwork(issued, 1)
    picture = PIL.Image.fromarray(photograph([card], turn_deg=20)[0])
    exif, jpeg, heic = PIL.Image.Exif(), io.BytesIO(), io.BytesIO()
    exif[0x0112] = 6
    picture.save(jpeg, "JPEG", exif=exif)
    pillow_heif.from_pillow(picture).save(
        heic, exif=exif.tobytes(), enc_params={"preset": "ultrafast"}
    )
    add(issued, {"turned.jpg": jpeg.getvalue(), "turned.heic": heic.getvalue()})
    small = cv2.resize(card, (85, 54), interpolation=cv2.INTER_AREA)
    with mirrored(issued) as mirror:
        assert len(mirror.dataset) == 2
        for photo in mirror.dataset:
            make_preview(Store(issued), Path(photo.filepath))
            preview = read_image(Path(photo.filepath))
            assert preview.shape[:2] == (1600, 1200)
            corners = np.multiply(photo.outline.points[0], (1200, 1600)) - 0.5
            to_card = homography_between(corners, outline_of(card))
            inside = cv2.warpPerspective(preview, to_card, card.shape[1::-1])
            inside = cv2.resize(inside, (85, 54), interpolation=cv2.INTER_AREA)
            assert np.corrcoef(inside.ravel(), small.ravel())[0, 1] > 0.97


def test_attributes_selfies_and_near_duplicates(built, mirrored, faces):
    store, table = Store(built), built / "people.csv"
    table.write_text("subject,Age group\n" + "".join(f"subject-{c},{c}0s\n" for c in "abcdefghij"))
    recipe = yaml.safe_load((built / "recipe.yaml").read_text())
    (built / "recipe.yaml").write_text(yaml.safe_dump(recipe | {"subjects": table.name}))
    source = store.source_path(store.sources[row(built, "card-2-a.jpg")["source_sha256"]])
    add(built, {"copy.jpg": source.read_bytes() + b"\0"})
    selfie = {"live.jpg": (faces / "subject-a.jpg").read_bytes()}
    add(built, selfie, role="selfie", subject_id=store.subject_id("subject-a"))
    with mirrored(built) as mirror:
        own, beside = group_of(mirror, "live.jpg"), group_of(mirror, "card-1-a.jpg")
        assert beside["selfie"].filepath == own["face"].filepath
        assert beside["original"].filepath == own["original"].filepath
        assert "selfie" not in group_of(mirror, "card-2-a.jpg")
        assert sources_in(mirror, "selfies") == ["live.jpg"]
        assert sources_in(mirror, "near duplicates") in (["copy.jpg"], ["card-2-a.jpg"])
        assert {sample.subject_age_group for sample in beside.values()} == {"a0s"}

        (built / "recipe.yaml").write_text(yaml.safe_dump(recipe))
        pcdata.build(built, jobs=IN_PROCESS)
        mirror.refresh()
        assert not mirror.dataset.has_field("subject_age_group")


def test_changes_in_the_folder_reach_every_slice(built, mirrored):
    sample, corners = (row(built, "codeless.jpg")[name] for name in ("sample_id", "corners"))
    with mirrored(built) as mirror:
        mirror.decide(lambda: relabel(built, sample, 4))
        subjects = [each.subject for each in group_of(mirror, "codeless.jpg").values()]
        assert subjects == ["subject-d"] * 4
        shown = group_of(mirror, "codeless.jpg")["card"].filepath
        mirror.decide(lambda: correct_corners(built, sample, np.add(corners, 9), exact=True))
        mirror.dataset.reload()
        corrected = Path(group_of(mirror, "codeless.jpg")["card"].filepath)
        assert corrected != Path(shown) and corrected.read_bytes() == Path(shown).read_bytes()

        forget(built, "codeless.jpg", jobs=IN_PROCESS)
        assert not mirror.collection.count_documents({"sample_id": sample})
        assert group_of(mirror, "swapped.jpg")
        assert not corrected.exists()


def test_tags_left_in_the_database_are_saved_at_the_next_start_even_after_a_move(built, mirrored):
    sample = row(built, "card-1-a.jpg")["sample_id"]
    annotate(built, sample, tags=["old", "stays"])
    with mirrored(built, who="first") as mirror:
        group = group_of(mirror, "card-1-a.jpg")
        group["face"].tags = ["stays", "new"]
        group["card"].note = "creased"
        group["photo"].outline.tags.append("askew")
        for each in group.values():
            each.save()
    annotate(built, sample, tags="meanwhile")
    moved = built.rename(built.with_name("moved"))
    with mirrored(moved, who="second") as mirror:
        tags = ["askew", "meanwhile", "new", "stays"]
        for each in group_of(mirror, "card-1-a.jpg").values():
            assert (each.tags, each.note) == (tags, "creased")
            assert Path(each.filepath).is_relative_to(moved)
        assert sys.modules["fiftyone"].list_datasets() == [mirror.dataset.name]
    assert [row(moved, "card-1-a.jpg")[name] for name in ("tags", "note")] == [tags, "creased"]
    assert Store(moved).journal.ledger().history[-1].who == "first"


def test_a_script_gets_the_same_dataset_and_a_guarded_app_and_its_tags_are_saved(built, mongod):
    script = f"""if True:
        import os, subprocess, sys, pcdata, requests
        dataset = pcdata.open({str(built)!r}).to_fiftyone()
        assert all(map(os.path.exists, dataset.values("filepath")))
        dataset.load_saved_view("needs review").tag_samples("seen")
        counting = f"import fiftyone; assert len(fiftyone.load_dataset({{dataset.name!r}}))"
        subprocess.run([sys.executable, "-c", counting], check=True)  # as launch_app's server does
        app = pcdata.view({str(built)!r}, wait=False, port=0, browser=False, on_ready=id)
        web = requests.Session()
        web.trust_env = False
        assert [web.get(url).status_code for url in (app.url.split("?")[0], app.url)] == [403, 200]
        print(len(dataset))"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert (done.stdout.strip(), done.stderr) == ("26", "")
    assert row(built, "swapped.jpg")["tags"] == ["seen"]


def test_a_script_that_used_dask_can_still_open_fiftyone(issued, mongod):
    script = f"import dask, pcdata; print(len(pcdata.open({str(issued)!r}).to_fiftyone()))"
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert (done.stdout.strip(), done.stderr) == ("0", "")


def test_a_users_clone_is_neither_adopted_nor_deleted(built, mirrored):
    with mirrored(built) as mirror:
        mirror.dataset.clone("mine", persistent=True).tag_samples("scratch")
    with mirrored(built):
        assert sys.modules["fiftyone"].dataset_exists("mine")
    assert row(built, "swapped.jpg")["tags"] == []


def test_in_a_container_a_notebooks_app_would_listen_on_loopback(issued, mongod):
    script = f"""if True:
        import pcdata
        dataset = pcdata.open({str(issued)!r}).to_fiftyone()
        import fiftyone
        fiftyone.core.utils._is_docker = lambda: True
        def client(address, **rest):  # before any server starts
            raise SystemExit(address)
        fiftyone.core.session.client.Client = client
        fiftyone.launch_app(dataset)"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.stderr.splitlines()[0] == "127.0.0.1"


def test_each_page_of_a_scan_gets_its_own_preview_in_one_pass(
    issued, artwork, photograph, add_photos
):
    pages = [PIL.Image.fromarray(photograph([artwork(issued, n)], n)[0]) for n in (1, 2, 3)]
    pages[0].save(scan := io.BytesIO(), "TIFF", save_all=True, append_images=pages[1:])
    rows = add_photos(issued, {"scan.tif": scan.getvalue()})
    paths = [preview_folder(issued) / preview_name(each.source_sha256, each.frame) for each in rows]
    make_preview(Store(issued), paths[0])
    for page, path in zip(pages, paths, strict=True):
        assert cv2.absdiff(read_image(path), np.asarray(page.resize((1600, 1200)))).mean() < 4


def test_requests_that_overlap_share_one_mirror(built, mirrored, monkeypatch):
    with mirrored(built) as mirror:
        import fiftyone

        monkeypatch.setattr(fiftyone.config, "singleton_cache", False)  # as while another loads it
        again = fiftyone.load_dataset(mirror.dataset.name)
        assert again is not mirror.dataset and type(mirror).of(again) is mirror


def test_a_decision_stands_if_another_process_has_shown_it_first(built, mirrored, monkeypatch):
    with mirrored(built) as mirror:
        from pcdata.fiftyone_app import sync

        other, sample_id = type(mirror)(mirror.dataset), row(built, "codeless.jpg")["sample_id"]
        send = sync._send

        def second(collection, writes):
            monkeypatch.setattr(sync, "_send", send)
            other.refresh()
            send(collection, writes)

        monkeypatch.setattr(sync, "_send", second)
        assert mirror.decide(lambda: relabel(built, sample_id, 4)).applied
        group = group_of(mirror, "codeless.jpg")
        assert "original" in group and {each.card_number for each in group.values()} == {4}


def test_a_screen_reads_only_the_records_that_it_shows(built, monkeypatch):
    """A study has thousands of cards, and a key must not wait for them all."""
    (sample,) = pcdata.open(built).samples(source="codeless.jpg")
    monkeypatch.setattr(Shelf, "all", lambda shelf: pytest.fail(f"read all of {shelf.folder}"))
    assert len(screens.screen(Store(built), sample, {}).others) == 5
    assert screens.typed_label(Store(built), sample, "004").subject == "subject-d"


def test_an_imported_portrait_is_shown_once_and_named_by_its_subject(faces, tmp_path):
    for path, name in {"originals/a": "a", "originals/b": "b", "captures/a": "b"}.items():
        (tmp_path / "in" / path).mkdir(parents=True)
        shutil.copy(faces / f"subject-{name}.jpg", tmp_path / "in" / path)
    pcdata.import_portraits(lab := tmp_path / "lab", tmp_path / "in", simulated=True)
    (sample,) = pcdata.open(lab).samples(status="review")
    shown = screens.screen(Store(lab), sample, {})
    assert shown.is_portrait and shown.face and not shown.card
    with pytest.raises(pcdata.PcdataError, match="subject's name, or an original's id"):
        screens.typed_label(Store(lab), sample, "7")
