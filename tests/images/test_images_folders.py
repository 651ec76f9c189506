"""Folders as people really have them."""

import os
import unicodedata
import zipfile
from pathlib import Path

import pytest

from nearhull.images import list_images, load_image_sets, load_images

Image = pytest.importorskip("PIL.Image", reason="needs the images extra")


def write(root, *names):
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        Image.new("RGB", (6, 4), "red").save(root / name)


def names(paths, root):
    return [path.relative_to(root).as_posix() for path in paths]


def test_sets_come_sorted_and_without_litter(tmp_path):
    write(tmp_path, "pear/b/2.png", "pear/b/1.JPG", "pear/a/x y.jpeg", "big cup/a/1.tif")
    write(tmp_path, ".cache/a/1.png", "__MACOSX/a/1.png", "pear/a/@eaDir/1.jpg")
    for folder in ("", "pear", "pear/a"):
        for litter in (".DS_Store", "._1.JPG", "Thumbs.db", "notes.txt", "scan.pdf", "clip.mpg"):
            (tmp_path / folder / litter).write_bytes(b"no image")
    sets, labels = load_image_sets(str(tmp_path))
    assert [names(paths, tmp_path) for paths in sets] == [
        ["big cup/a/1.tif"],
        ["pear/a/x y.jpeg"],
        ["pear/b/1.JPG", "pear/b/2.png"],
    ]
    assert labels.tolist() == ["big cup", "pear", "pear"]


def test_single_images_and_a_query(tmp_path):
    write(tmp_path, "b/2.png", "b/1.bmp", "a/9.gif")
    paths, labels = load_images(tmp_path)
    assert names(paths, tmp_path) == ["a/9.gif", "b/1.bmp", "b/2.png"]
    assert labels.tolist() == ["a", "b", "b"]
    assert list_images(tmp_path / "b") == paths[1:]


@pytest.mark.parametrize("form", ["NFC", "NFD"])
def test_labels_and_order_do_not_depend_on_the_unicode_form(tmp_path, form):
    write(tmp_path, unicodedata.normalize(form, "\u00e9t\u00e9/1.png"), "fig/1.png")
    paths, labels = load_images(tmp_path)
    assert labels.tolist() == ["fig", "\u00e9t\u00e9"]
    assert all(path.is_file() for path in paths)


@pytest.mark.parametrize(
    ("load", "image", "empty"),
    [
        (load_images, "cup/1.png", "pear"),
        (load_image_sets, "cup/a/1.png", "pear"),
        (load_image_sets, "cup/a/1.png", "cup/second"),
    ],
)
def test_an_empty_class_or_set_is_named(tmp_path, load, image, empty):
    write(tmp_path, image)
    (tmp_path / empty).mkdir()
    (tmp_path / empty / "Thumbs.db").touch()
    with pytest.raises(ValueError, match=f"{Path(empty).name} holds no images"):
        load(tmp_path)


@pytest.mark.parametrize(
    ("load", "image"),
    [
        (load_image_sets, "cup/stray.png"),
        (load_images, "cup/a/stray.png"),
        (load_images, "stray.png"),
        (list_images, "cup/stray.png"),
    ],
)
def test_an_image_at_the_wrong_depth_is_not_dropped(tmp_path, load, image):
    write(tmp_path, image)
    with pytest.raises(ValueError, match=r"stray\.png lies .* folder/class/set/image"):
        load(tmp_path)


@pytest.mark.parametrize("load", [list_images, load_images, load_image_sets])
def test_a_missing_or_empty_folder_is_named(tmp_path, load):
    with pytest.raises(ValueError, match=r"Cannot list the folder .*photos"):
        load(tmp_path / "photos")
    (tmp_path / "photos").mkdir()
    with pytest.raises(ValueError, match="photos holds no images"):
        load(tmp_path / "photos")


@pytest.mark.parametrize(
    ("name", "message"), [("bad.jpg", r"bad\.jpg"), ("IMG_1.HEIC", r"IMG_1\.HEIC.*pillow-heif")]
)
def test_an_unreadable_image_is_named(tmp_path, name, message):
    write(tmp_path, "cup/1.png")
    (tmp_path / "cup" / name).write_bytes(b"\0\0\0\x18ftypheic" + bytes(64))
    with pytest.raises(ValueError, match=message):
        load_images(tmp_path)


@pytest.mark.parametrize(
    ("load", "folder"), [(list_images, "."), (load_images, "cup"), (load_image_sets, "cup/a")]
)
@pytest.mark.parametrize("nesting", ["2025/05", "2025/05/31/raw"])
def test_an_image_far_too_deep_is_not_dropped(tmp_path, load, folder, nesting):
    write(tmp_path / folder, "1.png", f"{nesting}/stray.jpg")
    with pytest.raises(ValueError, match=r"stray\.jpg lies too deep"):
        load(tmp_path)


def link(path, target):
    try:
        path.symlink_to(target, target_is_directory=True)
    except OSError:
        pytest.skip("this account may not make symbolic links")


@pytest.mark.parametrize(
    ("load", "image", "name"),
    [
        (list_images, "1.png", "more"),
        (load_images, "cup/1.png", "pear"),
        (load_images, "cup/1.png", "Dr. Pear"),
        (load_image_sets, "cup/a/1.png", "pear"),
        (load_image_sets, "cup/a/1.png", "cup/second"),
    ],
)
def test_a_broken_link_is_named(tmp_path, load, image, name):
    write(tmp_path, image)
    link(tmp_path / name, tmp_path / "unmounted")
    with pytest.raises(ValueError, match=f"Cannot follow the link .*{Path(name).name}"):
        load(tmp_path)


def test_links_are_followed_but_not_in_circles(tmp_path):
    write(tmp_path, "elsewhere/1.png", "gallery/cup/1.png")
    link(tmp_path / "gallery/pear", tmp_path / "elsewhere")
    (tmp_path / "gallery/cup/notes").mkdir()
    link(tmp_path / "gallery/cup/notes/again", tmp_path / "gallery/cup/notes")
    _, labels = load_images(tmp_path / "gallery")
    assert labels.tolist() == ["cup", "pear"]


@pytest.mark.parametrize("name", ["2.mpo", "2.MPO", "2.apng", "2.j2k", "2.dib", "2.pcx", "2.sgi"])
def test_rarer_formats_are_listed(tmp_path, name):
    write(tmp_path, "1.png", name)
    assert names(list_images(tmp_path), tmp_path) == ["1.png", name]


@pytest.mark.parametrize("name", ["2.NEF", "2.dcm"])
def test_an_unsupported_image_is_named_unless_it_has_a_readable_copy(tmp_path, name):
    write(tmp_path, "1.jpg")
    (tmp_path / name).write_bytes(bytes(64))
    with pytest.raises(ValueError, match=f"{name}: .* not supported"):
        list_images(tmp_path)
    write(tmp_path, "2.jpg")
    assert names(list_images(tmp_path), tmp_path) == ["1.jpg", "2.jpg"]


@pytest.mark.parametrize(
    "name",
    [
        "#recycle",
        "#snapshot",
        "$RECYCLE.BIN",
        "$Recycle.Bin",
        "@Recycle",
        "System Volume Information",
        "lost+found",
    ],
)
def test_system_folders_are_passed_over_at_every_level(tmp_path, name):
    write(tmp_path, "cup/a/1.png")
    write(tmp_path, f"{name}/a/1.png", f"cup/{name}/1.png", f"cup/a/{name}/1.png")
    sets, labels = load_image_sets(tmp_path)
    assert [names(paths, tmp_path) for paths in sets] == [["cup/a/1.png"]]
    assert labels.tolist() == ["cup"]
    assert load_images(tmp_path / "cup")[1].tolist() == ["a"]


@pytest.mark.skipif("NEARHULL_DATA" not in os.environ, reason="NEARHULL_DATA is not set")
def test_eth80_has_ten_objects_of_41_views_a_class(tmp_path):
    with zipfile.ZipFile(Path(os.environ["NEARHULL_DATA"]) / "eth80_images.zip") as archive:
        archive.extractall(tmp_path)
    sets, labels = load_image_sets(tmp_path / "eth80")
    assert [len(paths) for paths in sets] == [41] * 80
    assert labels.tolist() == [name for name in sorted(set(labels)) for _ in range(10)]
