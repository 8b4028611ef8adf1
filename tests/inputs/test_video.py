"""Videos that are made here: their frames, and from real faces and voices to rows."""

import csv
import io
import wave
from fractions import Fraction

import av
import numpy as np
import pytest
from PIL import Image, ImageEnhance, ImageFilter

import odr_jax
from odr_jax import InputError
from odr_jax.constants import FACE_BOX
from odr_jax.data import Dataset, Sample
from odr_jax.data.arguments import from_inputs
from odr_jax.evaluation.report_data import thumbnails
from odr_jax.features import faces
from odr_jax.inputs import Input, Preprocessor, footage, tracking, video
from odr_jax.inputs.audio import read_audio
from odr_jax.inputs.modality import VIDEO_SUFFIXES
from tests.films import film

BOTH = ["face", "speech"]


def counting(count):
    """Frames whose brightness says how far through the clip they are."""
    return [Image.new("RGB", (64, 48), (round(250 * n / count),) * 3) for n in range(count)]


def shares(path):
    return np.array([np.mean(frame) / 250 for frame in video.sample_frames(path)])


def table(text):
    return list(csv.DictReader(io.StringIO(text)))


@pytest.mark.parametrize("suffix", [*VIDEO_SUFFIXES, ".MOV"])
def test_every_format_gives_frames_from_all_through_and_its_sound(tmp_path, voice, suffix):
    clip = film(tmp_path / f"clip{suffix}", counting(90), voice, rate=30, gop=25)
    np.testing.assert_allclose(shares(clip), (np.arange(9) + 0.5) / 9, atol=0.06)
    assert len(read_audio(clip).samples) / read_audio(clip).rate == pytest.approx(3, abs=0.2)
    assert list(from_inputs(BOTH, tmp_path)[0].inputs) == BOTH


def test_a_long_clip_is_sought_in_and_one_key_frame_is_decoded_once(tmp_path, monkeypatch):
    decoded, decode = [], video._decoded
    monkeypatch.setattr(video, "_decoded", lambda *x: (decoded.append(1) or f for f in decode(*x)))
    for gop, most in (20, 60), (1000, 910):
        decoded.clear()
        found = shares(film(tmp_path / "long.mp4", counting(900), gop=gop))
        np.testing.assert_allclose(found, (np.arange(9) + 0.5) / 9, atol=0.05)
        assert len(decoded) < most


def test_a_clip_may_state_no_length_vary_its_rate_or_be_one_frame(tmp_path):
    live = film(tmp_path / "live.webm", counting(90), options={"live": "1"})
    with av.open(live) as file:
        assert file.duration is None
    np.testing.assert_allclose(shares(live), (np.arange(9) + 0.5) / 9, atol=0.06)
    uneven = shares(film(tmp_path / "uneven.mp4", counting(40), times=[n * n for n in range(40)]))
    np.testing.assert_allclose(uneven**2, (np.arange(9) + 0.5) / 9, atol=0.08)
    for suffix in ".mp4", ".webm", ".avi":
        assert len(shares(film(tmp_path / f"one{suffix}", counting(1)))) == 1
    assert len(shares(film(tmp_path / "three.mkv", counting(3)))) in (2, 3)


@pytest.mark.parametrize(
    ("degrees", "mirror"), [(90, 0), (-90, 0), (180, 0), (0, 1), (90, 1)], ids=str
)
def test_frames_are_as_a_player_shows_them(tmp_path, degrees, mirror):
    def prepare(stream):
        stream.set_display_rotation(degrees, hflip=bool(mirror))
        stream.cctx.sample_aspect_ratio, stream.cctx.pix_fmt = Fraction(2), "yuv420p10le"

    cells = np.random.default_rng(0).integers(30, 220, (3, 4, 3), np.uint8)
    scene = Image.fromarray(cells).resize((128, 48))
    clip = film(tmp_path / "phone.mp4", [scene.resize((64, 48))], prepare=prepare)
    (frame,) = video.sample_frames(clip)
    expected = np.asarray(scene.rotate(degrees, expand=True), int)[:, :: -1 if mirror else 1]
    assert np.abs(np.asarray(frame) - expected).mean() < 6


def test_a_cut_file_gives_what_is_whole_or_says_so(tmp_path):
    random = np.random.default_rng(0)
    noise = [random.integers(0, 6, (48, 64, 1), np.uint8) for _ in range(90)]
    frames = [Image.fromarray(np.array(x) + y) for x, y in zip(counting(90), noise, strict=True)]
    for name, options in ("a.mkv", None), ("b.mp4", {"movflags": "faststart"}), ("c.avi", None):
        clip = film(tmp_path / name, frames, options=options)
        clip.write_bytes(clip.read_bytes()[: clip.stat().st_size * 2 // 3])
        assert len(found := shares(clip)) >= 5 and 0.4 < found[-1] < 0.75
    clip = film(tmp_path / "d.mp4", frames)
    content = clip.read_bytes()
    for kept, cause in (len(content) // 2, "may be truncated"), (0, "is empty"):
        clip.write_bytes(content[:kept])
        with pytest.raises(InputError, match=cause):
            shares(clip)
    start, end = content.index(b"mdat") + 4, content.index(b"moov") - 4
    clip.write_bytes(content[:start] + bytes(end - start) + content[end:])
    with pytest.raises(InputError, match="damaged"):
        shares(clip)


def test_huge_frames_and_playlists_are_refused(tmp_path, monkeypatch):
    clip = film(tmp_path / "clip.mp4", counting(2))
    (tmp_path / "list.mp4").write_text("ffconcat version 1.0\nfile clip.mp4\n")
    with pytest.raises(InputError, match="cannot be read as a video"):
        shares(tmp_path / "list.mp4")
    monkeypatch.setattr(video, "MOST_PIXELS", 3000)
    with pytest.raises(InputError, match=r"64×48 pixels\. The limit"):
        shares(clip)


def test_a_file_gives_the_inputs_that_it_has_and_the_model_takes(tmp_path, voice):
    def cover(stream):
        stream.disposition = av.stream.Disposition.attached_pic

    film(tmp_path / "both.mp4", counting(2), voice)
    film(tmp_path / "mute.mp4", counting(2))
    film(tmp_path / "sound.webm", [], voice)
    with av.open(tmp_path / "with_cover.mp4", "w") as file:
        art, audio = file.add_stream("mjpeg"), file.add_stream("aac", 16000, layout="mono")
        art.cctx.width, art.cctx.height, art.cctx.pix_fmt = 64, 48, "yuvj420p"
        cover(art)
        block = av.AudioFrame.from_ndarray(voice[None], "flt", "mono")
        block.sample_rate = 16000
        file.mux([*art.encode(av.VideoFrame.from_image(counting(1)[0])), *art.encode()])
        file.mux([*audio.encode(block), *audio.encode()])

    def found(modalities):
        return [list(sample.inputs) for sample in from_inputs(modalities, tmp_path)]

    assert found(BOTH) == [BOTH, ["face"], ["speech"], ["speech"]]
    assert (found(["face"]), found(["speech"])) == ([["face"]] * 2, [["speech"]] * 4)


def test_a_video_column_fills_the_empty_cells(tmp_path, voice):
    film(tmp_path / "a.mp4", counting(2), voice), film(tmp_path / "mute.mp4", counting(2))
    manifest = tmp_path / "manifest.csv"
    rows = ["1,a.mp4,,", "2,a.mp4,b.png,", "3,a.mp4,b.png,b.wav", "4,mute.mp4,,", "5,,a.mp4,"]
    manifest.write_text("\n".join(["age,Video,face,speech", *rows]).replace("5,,a", "5,NA,./a"))
    dataset = odr_jax.data.load(manifest)
    names = [[x.source.name for x in sample.inputs.values()] for sample in dataset]
    assert names == [["a.mp4"] * 2, ["b.png", "a.mp4"], ["b.png", "b.wav"], ["mute.mp4"], ["a.mp4"]]
    assert dataset.ids[:3].tolist() == ["a.mp4", "b.png+a.mp4", "b.png+b.wav"]
    manifest.write_text("video,task\na.mp4,speech\n")
    assert list(from_inputs(BOTH, manifest)[0].inputs) == BOTH
    for text, cause in ("3,a.mp4\n4,v017", 'line 3: "v017" is no video'), ("3,v017", "names no"):
        manifest.write_text(f"age,video\n{text}\n")
        with pytest.raises(InputError, match=cause):
            odr_jax.data.load(manifest)


@pytest.mark.parametrize("cell", ["v017", "elsewhere.mp4", "#VALUE!"])
def test_a_column_that_only_names_the_source_is_one_of_the_others(tmp_path, cell):
    (tmp_path / "manifest.csv").write_text(f"age,video,face\n30,{cell},a.png\n31,{cell},\n")
    (sample,) = odr_jax.data.load(tmp_path)
    assert (sample.id, list(sample.inputs), sample.columns) == ("a.png", ["face"], {"video": cell})


@pytest.mark.parametrize(
    ("cast", "people", "rivals"),
    [("AAAAAAAAA", 1, 0), ("AAAABAAAA", 2, 0), ("AABAABAAA", 2, 1), ("AAABCDEFG", 7, 6)],
)
def test_who_is_a_rival(cast, people, rivals):
    face = faces.Detection.from_box(faces.Box(100, 60, 90, 120))
    seen = [tracking.Sighting(frame, (320, 240), face, 0.4) for frame in range(len(cast))]
    subject, *others = tracking.follow(seen, np.eye(7)[[ord(x) - ord("A") for x in cast]])
    assert (1 + len(others), tracking.count_rivals(subject, others)) == (people, rivals)
    assert len(subject.chosen) == min(5, cast.count("A"))


@pytest.fixture(scope="module")
def actors(real_data):
    """Each one's photo and sentence, by number."""

    def actor(number):
        with wave.open(str(real_data / f"crema_d/speech/{number}_DFA_NEU_XX.wav")) as file:
            sound = np.frombuffer(file.readframes(-1), "<i2") / np.float32(2**15)
        return Image.open(real_data / f"crema_d/faces/{number}.jpg").resize((320, 240)), sound

    return {number: actor(1001 + number) for number in range(12)}


@pytest.fixture(scope="module")
def run(actors, tmp_path_factory):
    """Trained on a manifest of videos."""
    folder, rows = tmp_path_factory.mktemp("videos"), ["subject,age,video"]
    for number, (photo, sound) in actors.items():
        film(folder / f"{number}.mp4", [photo], sound)
        rows.append(f"{number},{20 + 4 * number},{number}.mp4")
    (folder / "manifest.csv").write_text("\n".join(rows))
    config = odr_jax.config("bimodal_best")
    config.data.path, config.ridge.features = folder, ("bif", "cortical")
    config.protocol.name, config.report.faces = "hold_out", True
    return odr_jax.train(config, folder / "run").folder


@pytest.fixture(scope="module")
def model(run):
    return odr_jax.load(run)


def scene(*placed):
    """Photos, each with its left edge and its scale."""
    frame = Image.new("RGB", (480, 240), "grey")
    for photo, left, scale in placed:
        part = photo.crop((60, 0, 260, 240)).resize((round(200 * scale), round(240 * scale)))
        frame.paste(part, (left, 0))
    return frame


def test_a_video_is_answered_as_its_photo_and_its_recording_are(model, actors, tmp_path):
    photo, sound = actors[0][0], actors[10][1]
    clip = film(tmp_path / "clip.mp4", [photo] * 10, sound)
    expected = [
        model.predict(**inputs).age[0]
        for inputs in [{"face": photo, "speech": (sound, 16000)}, {"face": photo}]
    ]
    answers = [model.predict(clip), model.predict(face=clip)]
    assert [x.age[0] for x in answers] == pytest.approx(expected, abs=abs(np.ptp(expected)) / 4)
    assert model.predict(face=clip, speech=clip).age == answers[0].age
    assert model.predict(speech=clip).age == model.predict(read_audio(clip)).age


def test_one_stream_is_enough(model, actors, tmp_path):
    photo, sound = actors[0]
    tone, empty = np.sin(np.arange(32000) / 5) / 4, Image.radial_gradient("L").resize((64, 64))
    clips = {"": ([photo], None), "no speech": ([photo], tone), "no face": ([empty], sound)}
    for caution, streams in clips.items():
        (problem,) = model.predict(film(tmp_path / "clip.mp4", *streams)).problem
        assert (caution in problem, "left out" in problem) == (True, bool(caution))


def test_the_good_frames_are_averaged_and_sought_once(actors, tmp_path, monkeypatch):
    photo = actors[0][0]
    moved = [scene((photo, 30 * n, 1)) for n in range(9)]
    frames = [x.filter(ImageFilter.GaussianBlur(3)) if n % 2 else x for n, x in enumerate(moved)]
    frames[4] = scene()
    given = Input(film(tmp_path / "clip.mp4", np.repeat(np.fromiter(frames, object), 2).tolist()))
    portrait = thumbnails(from_inputs(["face"], photo), faces=True)[0]
    calls, sample, detect = [], footage.sample_frames, faces.detect
    monkeypatch.setattr(footage, "sample_frames", lambda x: calls.append("decode") or sample(x))
    monkeypatch.setattr(faces, "detect", lambda x: calls.append("detect") or detect(x))
    bif, inputs = Preprocessor.for_vectors(["bif"]), {"face": [given]}
    (vector,) = bif(inputs).arrays["bif"]
    best = thumbnails(Dataset.from_samples([Sample("clip", {"face": given})]), faces=True)[0]
    assert (calls.count("decode"), calls.count("detect")) == (1, 9)
    (track,) = footage.Footage.of(given).tracks
    assert sorted(x.frame for x in track.chosen) == [0, 2, 6, 8]
    assert np.abs(best.astype(int) - portrait).mean() < 8

    shown = list(sample(given.source))
    each = bif({"face": [Input(shown[n]) for n in (0, 2, 6, 8)]}).arrays["bif"]
    mean = each.sum(axis=0) / np.linalg.norm(each.sum(axis=0))
    assert np.linalg.norm(vector - mean) < np.linalg.norm(each - mean, axis=1).min() / 3
    footage._kept_cutouts.cache_clear()
    np.testing.assert_array_equal(np.asarray(bif.cached(inputs).arrays["bif"])[0], vector)


@pytest.mark.parametrize("cut", [False, True], ids=["side by side", "one after the other"])
def test_several_people_get_a_row_each_and_nobody_the_voice(run, model, actors, tmp_path, odr, cut):
    (first, sound), (second, _) = actors[0], actors[1]
    alone = [scene((first, 20, 1)), scene((second, 20 if cut else 260, 1))]
    frames = [alone[0]] * 2 + [alone[1]] * 2 if cut else [scene((first, 20, 1), (second, 260, 1))]
    clip = film(tmp_path / "two.mp4", frames * (1 if cut else 3), sound)
    with pytest.raises(InputError, match=r"video shows 2 faces .* answers all\.$"):
        model.predict(clip)
    status, out, _ = odr("predict", run, clip, f"--draw={tmp_path / 'drawn'}")
    rows, expected = table(out), sorted(model.predict(alone).age)
    ages = [float(row["predicted_age"]) for row in rows]
    assert sorted(ages) == pytest.approx(expected, abs=np.ptp(expected) / 3)
    assert status == 0 and all("attributed to none" in row["problem"] for row in rows)
    assert Image.open(tmp_path / "drawn/two.jpg").size == (800 * (1 + cut), 400)

    lines = [",".join(["two.mp4", "30", *map(row.get, FACE_BOX)]) for row in rows]
    (tmp_path / "boxes.csv").write_text("\n".join([",".join(["video,age", *FACE_BOX]), *lines]))
    picked = table(odr("predict", run, tmp_path / "boxes.csv")[1])
    assert [{**row, "id": ""} for row in picked] == [{**row, "id": ""} for row in rows]
    results = odr_jax.evaluate(run, tmp_path / "boxes.csv", tmp_path / "scores")
    assert (results.metrics["count"], results.metrics["voices_unattributed"]) == (2, 2)


def test_a_change_of_exposure_makes_no_second_person(real_data, tmp_path):
    photo = Image.open(real_data / "crema_d/faces/1001.jpg")
    frames = [ImageEnhance.Brightness(photo).enhance(x) for x in (0.3, 0.3, 0.6, 1)]
    (track,) = footage.Footage.of(Input(film(tmp_path / "fade.mp4", frames))).tracks
    assert len(track.sightings) >= 3


def test_a_bystander_costs_a_caution_but_not_the_voice(model, actors, tmp_path):
    photo, sound = actors[0]
    frame = scene((photo, 140, 1), (actors[1][0], 0, 0.5))
    answers = model.predict(film(tmp_path / "clip.mp4", [frame] * 2, sound), all_faces=True)
    (problem,) = answers.problem
    assert "most prominent of 2 faces" in problem and "left out" not in problem


def test_faulty_rows_are_named_once(run, tmp_path, odr):
    film(tmp_path / "a.mp4", counting(1))
    rows = ["gone.mp4,,,,,", "a.mp4,a.pts,,,,", "a.mp4,,900,0,50,50"]
    (tmp_path / "rows.csv").write_text("\n".join([",".join(["video,landmarks", *FACE_BOX]), *rows]))
    status, _, messages = odr("predict", run, tmp_path / "rows.csv", f"--draw={tmp_path / 'drawn'}")
    causes = "does not exist", "landmarks mark a photo", "outside the video, which is 64×48"
    assert (status, [messages.count(cause) for cause in causes]) == (1, [1, 1, 1])


def test_a_phone_clip_of_two_walkers_is_not_taken_for_one(real_data):
    if not (clip := real_data / "walk_videos/outdoors.mp4").exists():
        pytest.skip("needs walk_videos/ in ODR_DATA")
    seen = footage.Footage.of(Input(clip))  # the second walker takes over after the middle frame
    assert seen.rivals
    assert all(len({x.frame > 4 for x in track.sightings}) == 1 for track in seen.tracks)
