"""The manual's examples run as they are written, and what it points to exists."""

import contextlib
import itertools
import json
import os
import re
import shlex
import shutil
import socket
import subprocess
import threading
from pathlib import Path
from urllib.parse import urlsplit

import numpy as np
import onnx.parser
import pytest
from camera import mock_camera
from PIL import Image
from support import TIMEOUT_SECONDS, build_folder, launch, records, run

ROOT = Path(__file__).resolve().parents[2]
README = ROOT / "README.md"
PAGES = [README, *sorted((ROOT / "docs").glob("*.md"))]
COUNTING = ROOT / "docs/counting.md"
BROKER = shutil.which("mosquitto", path=f"{os.environ['PATH']}:/usr/sbin")
CAMERA = re.compile(r"\w+://\S+")


def blocks_of(page, language):
    return re.findall(f"```{language}\n(.*?)```", page.read_text(), re.S)


def blocks(language, wanted):
    return [
        pytest.param(block, id=f"{page.stem}-{number}")
        for page in PAGES
        for number, block in enumerate(blocks_of(page, language))
        if wanted(block)
    ]


def pipelines(on_cameras):
    """Those that end in a display or a broker have tests of their own."""
    return blocks(
        "sh",
        lambda block: (
            "gst-launch-1.0" in block
            and bool(CAMERA.search(block)) == on_cameras
            and not re.search("autovideosink|mosquitto_pub", block)
        ),
    )


def command_on(page, program="gst-launch-1.0"):
    return next(block for block in blocks_of(page, "sh") if program in block)


def shell(script, folder):
    return run("sh", "-ec", script.replace("./dev exec ", ""), cwd=folder)


@pytest.fixture(scope="module")
def made_clips(tmp_path_factory):
    """Uncompressed, so that they need no encoder."""
    folder = tmp_path_factory.mktemp("clips")
    for name, size in [("a.mp4", "width=320,height=180"), ("b.mp4", "width=240,height=320")]:
        launch(
            f"videotestsrc num-buffers=3 ! video/x-raw,format=UYVY,{size} ! qtmux"
            f" ! filesink location={name}",
            cwd=folder,
        )
    return folder / "a.mp4", folder / "b.mp4"


@pytest.fixture
def real_clips(media):
    return media / "video/bt709_full_range_h264.mp4", media / "video/black_10s_h264.mp4"


def lay_out_models(folder, models):
    for name in ["yolox_nano.onnx", "coco_labels.txt"]:
        shutil.copy(models / name, folder)
    (folder / "zones.json").write_text(blocks_of(ROOT / "docs/cudazones.md", "json")[0])
    classifier = """<ir_version: 8, opset_import: ["" : 17]>
        first_pixels (float[N,3,224,224] images) => (float[N,1000] logits)
        <int64[1] begin = {0}, int64[1] end = {1000}, int64[1] axis = {1}> {
            rows = Flatten(images)
            logits = Slice(rows, begin, end, axis)
        }"""
    onnx.save(onnx.parser.parse_model(classifier), folder / "classifier.onnx")


def lay_out_files(folder, clips):
    """Those that the manual's pipelines name."""
    for name, clip in zip(["a.mp4", "b.mp4"], clips, strict=True):
        shutil.copy(clip, folder / name)
    for name in ["photos", "clips"]:
        (folder / name).mkdir()
    Image.new("RGB", (64, 48)).save(folder / "photos/a.jpg")
    shutil.copy(clips[0], folder / "clips")
    np.random.default_rng(1).random(3000, np.float32).tofile(folder / "scores.f32")
    embeddings = np.random.default_rng(1).random((1000, 512), np.float32)
    np.save(folder / "gallery.npy", embeddings)
    embeddings[:3].tofile(folder / "embeddings.f32")
    (folder / "labels.txt").write_text("\n".join(f"class {i}" for i in range(1000)))


@contextlib.contextmanager
def running(command, **options):
    """Its output ends if it is still running when the time is up."""
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, **options) as process:
        limit = threading.Timer(TIMEOUT_SECONDS, process.kill)
        limit.start()
        try:
            yield process
        finally:
            limit.cancel()
            process.kill()


@contextlib.contextmanager
def black_camera_like(uri):
    """Gives the URI of one on the loopback address, with the same protocol and password."""
    like = urlsplit(uri)
    login = [like.username, like.password] if like.password else []
    footage = (
        "videotestsrc is-live=true pattern=black"
        " ! video/x-raw,format=I420,width=64,height=48,framerate=10/1,colorimetry=1:4:0:0 ! jpegenc"
    ) + (" ! rtpjpegpay name=pay0" if like.scheme == "rtsp" else "")
    with mock_camera(like.scheme, footage, *login) as (port, _):
        yield f"{like.scheme}://{':'.join(login) + '@' if login else ''}127.0.0.1:{port}/video"


@pytest.mark.parametrize("clips", ["made_clips", "real_clips"])
@pytest.mark.parametrize("line", pipelines(on_cameras=False))
def test_a_pipeline_runs_and_gives_something(line, clips, request, tmp_path):
    lay_out_files(tmp_path, request.getfixturevalue(clips))
    if ".onnx" in line:
        lay_out_models(tmp_path, request.getfixturevalue("models"))
    before = set(tmp_path.iterdir())
    finished = shell(line, tmp_path)
    written = [path for path in set(tmp_path.iterdir()) - before if path.stat().st_size > 0]
    assert records(finished.stdout) or written


@pytest.mark.parametrize("line", pipelines(on_cameras=True))
def test_a_pipeline_reports_on_each_of_its_cameras(line, request, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    if ".onnx" in line:
        lay_out_models(tmp_path, request.getfixturevalue("models"))
    line = line.replace("health-seconds=60", "health-seconds=1")
    unheard = {int(source) for source in re.findall(r"\bb\.sink_(\d+)", line)}
    assert len(unheard) == len(CAMERA.findall(line))
    with contextlib.ExitStack() as stack:
        line = CAMERA.sub(lambda uri: stack.enter_context(black_camera_like(uri[0])), line)
        # GStreamer 1.22's rtspsrc has a critical of its own when a connection is given up.
        variables = os.environ | {"no_proxy": "127.0.0.1", "G_DEBUG": ""}
        words = shlex.split(line.replace("\\\n", ""))
        for record in map(json.loads, stack.enter_context(running(words, env=variables)).stdout):
            assert urlsplit(record["name"] or "").password is None
            if "stats.mean" in record or record["event"] == "opened" or record.get("fps"):
                unheard.discard(record["source"])
            if not unheard:
                break
    assert not unheard


def test_no_pipeline_stands_where_it_is_not_run():
    written = sum(len(re.findall(r"gst-launch-1\.0 [^`]*?!", page.read_text())) for page in PAGES)
    tried = pipelines(on_cameras=False) + pipelines(on_cameras=True)
    assert written == 2 + sum(block.values[0].count("gst-launch-1.0") for block in tried)


def test_a_stand_in_for_the_live_window_gets_its_frames(models, tmp_path):
    lay_out_models(tmp_path, models)
    window = "fakesink sync=true num-buffers=9"
    line = command_on(COUNTING, "autovideosink").replace("autovideosink", window)
    with contextlib.ExitStack() as stack:
        line = CAMERA.sub(lambda uri: stack.enter_context(black_camera_like(uri[0])), line)
        shown = shell(f"no_proxy=127.0.0.1 G_DEBUG= {line.replace('-q', '-v', 1)}", tmp_path).stdout
    assert "width=(int)1280, height=(int)360" in shown and "Got EOS" in shown


@pytest.mark.skipif(not BROKER, reason="there is no mosquitto")
def test_a_crossing_reaches_a_subscriber_through_a_broker(media, models, tmp_path):
    shutil.copy(media / "video/people.mp4", tmp_path / "a.mp4")
    lay_out_models(tmp_path, models)
    (tmp_path / "zones.json").write_text(blocks_of(COUNTING, "json")[0])
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = str(free.getsockname()[1])
    line = command_on(COUNTING, "mosquitto_pub").replace("localhost", f"127.0.0.1 -p {port}")
    first_visit = line.replace("a.mp4", "a.mp4 ! identity eos-after=220")
    # With no configuration, the broker listens on the loopback address alone.
    with running([BROKER, "-v", "-p", port], stderr=subprocess.STDOUT) as broker:
        assert any(said.endswith("running\n") for said in broker.stdout)
        with running(["mosquitto_sub", "-h", "127.0.0.1", "-p", port, "-t", "building/#"]) as own:
            assert any("SUBACK" in said for said in broker.stdout)
            shell(first_visit, tmp_path)
            event = next(one for one in map(json.loads, own.stdout) if one["event"] == "crossed")
    shown = json.loads(blocks_of(COUNTING, "json")[1])
    assert {key: event[key] for key in shown} == shown


def test_the_first_line_prints_what_the_readme_shows(backend, media, models, tmp_path):
    shutil.copy(media / "video/people.mp4", tmp_path / "a.mp4")
    lay_out_models(tmp_path, models)
    line = re.sub(r"\bcuda(resize|infer|detect)\b", rf"\g<0> backend={backend}", command_on(README))
    shown = json.loads(blocks_of(README, "json")[0])
    words = shlex.split(line.replace("./dev exec ", "").replace("\\\n", ""))
    with running(words, cwd=tmp_path) as process:
        slots = list(map(json.loads, itertools.islice(process.stdout, shown["frame"] + 1)))
    assert [slot["frame"] for slot in slots] == list(range(shown["frame"] + 1))
    [person] = shown["objects"]
    person["box"] = pytest.approx(person["box"], abs=0.5)
    person["score"] = pytest.approx(person["score"], abs=0.01)
    assert {key: slots[-1][key] for key in shown} == shown


def test_the_gate_prints_what_its_page_shows(tmp_path):
    page = ROOT / "docs/cudatensorgate.md"
    [event] = records(shell(command_on(page), tmp_path).stdout)
    assert event == json.loads(blocks_of(page, "json")[0]) | {"time": event["time"]}


def test_the_resize_commands_and_the_reading_of_their_array(tmp_path, monkeypatch):
    page = ROOT / "docs/cudatensor-resize.md"
    monkeypatch.chdir(tmp_path)
    Path("photos").mkdir()
    for name in ["photo.jpg", "photos/a.png"]:
        Image.new("RGB", (64, 48), "white").save(name)
    Path("list.txt").write_text("photo.jpg\nphotos/a.png\n")
    shell(command_on(page, "cudatensor-resize"), tmp_path)
    with Image.open("small.jpg") as small, Image.open("letterboxed/a.png") as letterboxed:
        assert small.size == (320, 240)
        assert (letterboxed.size, letterboxed.getbbox()) == ((640, 640), (0, 80, 640, 560))
    read = {}
    exec(blocks_of(page, "python")[0], read)
    assert (read["images"].shape, read["names"]) == (
        (2, 3, 224, 224),
        ["photo.jpg", "photos/a.png"],
    )


@pytest.mark.parametrize("code", blocks("python", lambda block: "assert" in block))
def test_python_holds_its_own_assertions(code):
    exec(code, {})


def test_the_element_reference_is_what_the_plugin_says():
    generated = run(build_folder() / "tests/element_reference").stdout
    assert (ROOT / "docs/elements.md").read_text() == generated, "run ./dev reference"


def anchors_of(page):
    headings = re.findall(r"^#+ \[?([^\]\n]*)", page.read_text(), re.M)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links_and_paths_lead_somewhere(page):
    prose = re.sub("```.*?```", "", page.read_text(), flags=re.S)
    for file, anchor in re.findall(r"\]\(([^):#]*)#?([^):]*)\)", prose):
        target = page.parent / file if file else page
        assert target.exists()
        assert not anchor or anchor in anchors_of(target), f"{file}#{anchor}"
    paths = re.findall(r"`((?:bench|examples|gst|kernels|tensor|tests|tools)/[\w./]*)`", prose)
    assert [path for path in paths if path != "tensor/strided" and not (ROOT / path).exists()] == []
    assert page == README or f"(docs/{page.name})" in README.read_text()
