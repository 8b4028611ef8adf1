import wave as wave_files
from pathlib import Path

import av
import numpy as np
import pytest

from odr_jax.errors import InputError
from odr_jax.features import cortical, resample
from odr_jax.inputs import audio
from odr_jax.inputs.audio import is_audio_name, read_audio, stream_audio

RATE = 16_000
CODECS = {
    ".wav": "pcm_s16le",
    ".flac": "flac",
    ".mp3": "libmp3lame",
    ".m4a": "aac",
    ".opus": "libopus",
}


def tones(*frequencies, seconds=2, rate=RATE):
    """One channel for each frequency."""
    return 0.5 * np.sin(2 * np.pi * np.outer(frequencies, np.arange(seconds * rate) / rate))


def pitch(samples, rate):
    return round(np.abs(np.fft.rfft(samples)).argmax() * rate / len(samples))


def encode(path, channels, rate=RATE, bit_rate=64_000):
    layout = ["mono", "stereo"][len(channels) - 1]
    frame = av.AudioFrame.from_ndarray(np.array(channels, np.float32), "fltp", layout)
    frame.sample_rate, frame.pts = rate, 0
    with av.open(path, "w") as output:
        stream = output.add_stream(CODECS[path.suffix], rate, layout=layout, bit_rate=bit_rate)
        output.mux(stream.encode(frame) + stream.encode(None))
    return path


def pcm(channels):
    return np.round(channels.T * 32768).astype("<i2")


def mu_law(channels):
    biased = np.abs(pcm(channels).astype(int)) + 132
    exponent = np.log2(biased).astype(int) - 7
    codes = (channels.T < 0) << 7 | exponent << 4 | (biased >> (exponent + 3)) & 15
    return (~codes).astype(np.uint8).tobytes()


def shorten(samples):
    """Version 2 of the format: one channel, in blocks of 200 samples that are not predicted."""

    def rice(value, bits):
        return "0" * (value >> bits) + "1" + format(value % 2**bits, f"0{bits}b")

    def number(value):
        return rice(16, 2) + rice(value, 16)

    text = "".join(map(number, (5, 1, 200, 0, 0, 0)))
    for block in samples.reshape(-1, 200).tolist():
        text += rice(0, 2) + rice(13, 3)
        text += "".join(rice(2 * value if value >= 0 else ~(2 * value), 14) for value in block)
    text += rice(4, 2)
    return b"ajkg\x02" + np.packbits([int(bit) for bit in text + "0" * 32]).tobytes()


def sphere(path, channels, coding="pcm", data=None):
    width = 2 if coding.startswith("pcm") else 1
    fields = [
        *("NIST_1A", "   1024", "sample_rate -i 8000", f"sample_n_bytes -i {width}"),
        *(f"channel_count -i {len(channels)}", f"sample_count -i {channels.shape[1]}"),
        f"sample_byte_format -s{width} {'01'[-width:]}",
        *(f"sample_coding -s{len(coding)} {coding}", "end_head", ""),
    ]
    path.write_bytes("\n".join(fields).encode().ljust(1024) + (data or pcm(channels).tobytes()))
    return path


def refusal(path, channel=None):
    with pytest.raises(InputError) as caught:
        read_audio(path, channel)
    assert str(path) in str(caught.value)
    return str(caught.value)


@pytest.mark.parametrize("suffix", CODECS)
def test_reads_each_channel_of_each_format(tmp_path, suffix):
    path = encode(tmp_path / f"é a:b{suffix}", tones(440, 1000))
    for channel, frequency in enumerate((440, 1000)):
        samples, rate = read_audio(path, channel)
        assert samples.dtype == np.float32
        assert rate == (48_000 if suffix == ".opus" else RATE)
        assert len(samples) / rate == pytest.approx(2, abs=0.1)
        assert pitch(samples, rate) == frequency
        assert samples.std() == pytest.approx(0.5 / np.sqrt(2), rel=0.1)


def test_stereo_is_mixed_down(tmp_path):
    samples, _ = read_audio(encode(tmp_path / "a.flac", tones(440, 1000)))
    np.testing.assert_allclose(samples, tones(440, 1000).mean(axis=0), atol=1e-4)


@pytest.mark.parametrize("width", [1, 2, 3, 4])
def test_every_sample_width_has_a_full_scale_of_one(tmp_path, width):
    high_bytes = (tones(440)[0] * 2**31).astype("<i4").view(np.uint8).reshape(-1, 4)[:, -width:]
    with wave_files.open(str(tmp_path / "a.wav"), "wb") as output:
        output.setparams((1, width, RATE, 0, "NONE", ""))
        output.writeframes((high_bytes ^ (128 * (width == 1))).tobytes())
    np.testing.assert_allclose(read_audio(tmp_path / "a.wav")[0], tones(440)[0], atol=0.01)


def test_reads_pcm_and_shortened_sphere(tmp_path):
    sound = tones(440, seconds=1, rate=8000)
    coding = "pcm,embedded-shorten-v2.00"
    shortened = sphere(tmp_path / "b.sph", sound, coding, shorten(pcm(sound)))
    for path in sphere(tmp_path / "a.wav", sound), shortened:
        samples, rate = read_audio(path)
        assert rate == 8000
        np.testing.assert_allclose(samples, sound[0], atol=1e-4)


def test_the_two_sides_of_a_call_are_never_mixed(tmp_path):
    sides = tones(440, 1000, rate=8000)
    path = sphere(tmp_path / "call.sph", sides, "ulaw", mu_law(sides))
    for channel, side in enumerate(sides):
        np.testing.assert_allclose(read_audio(path, channel)[0], side, atol=0.02)
    assert "channel column: 0 or 1" in refusal(path)


def test_shortened_mu_law_names_a_converter(tmp_path):
    path = sphere(tmp_path / "a.sph", tones(440), "ulaw,embedded-shorten-v2.00", b"ajkg\x02" * 99)
    assert "sph2pipe" in refusal(path)


@pytest.mark.parametrize("channel", [-1, 2])
def test_refuses_a_channel_that_does_not_exist(tmp_path, channel):
    path = encode(tmp_path / "a.wav", tones(440, 1000))
    assert f"no channel {channel}" in refusal(path, channel)


def test_nothing_after_30_seconds_is_decoded(tmp_path):
    path = encode(tmp_path / "long.flac", tones(440, seconds=80, rate=8000), 8000)
    whole = path.read_bytes()
    path.write_bytes(whole[: len(whole) // 2] + np.random.default_rng(0).bytes(len(whole) // 2))
    samples, _ = read_audio(path)
    np.testing.assert_allclose(samples, tones(440, seconds=30, rate=8000)[0], atol=1e-4)


@pytest.mark.parametrize("suffix", [*CODECS, ".sph"])
def test_a_segment_is_that_part_of_the_whole(tmp_path, suffix):
    sweep = 0.5 * np.sin(np.linspace(0, 100, 4 * RATE)[None] ** 2)
    path = (sphere if suffix == ".sph" else encode)(tmp_path / f"a{suffix}", sweep)
    whole, rate = read_audio(path)
    for start, end in (0.25, 1), (2.5, 3.25), (3, 99):
        ((part, _),) = stream_audio(path, start=start, end=end)
        np.testing.assert_allclose(part, whole[int(start * rate) : int(end * rate)], atol=0.02)
    with pytest.raises(InputError, match="ends before 20 s"):
        next(stream_audio(path, start=20, end=21))


def test_nothing_long_before_a_segment_is_decoded(tmp_path, monkeypatch):
    path, decoded = encode(tmp_path / "a.flac", tones(440, seconds=20)), []
    monkeypatch.setattr(audio, "_one_channel", lambda _, x, *__: decoded.append(len(x)) or x[:, 0])
    next(stream_audio(path, start=17, end=18))
    assert sum(decoded) < 2.5 * RATE


@pytest.mark.parametrize("suffix", [*CODECS, ".sph"])
@pytest.mark.parametrize("share", [0.001, 0.6])
def test_refuses_a_truncated_file(tmp_path, suffix, share):
    path = (sphere if suffix == ".sph" else encode)(tmp_path / f"a{suffix}", tones(440, seconds=4))
    path.write_bytes(path.read_bytes()[: int(share * path.stat().st_size)])
    refusal(path)


def test_a_wav_from_a_pipe_and_a_tagged_mp3_are_whole(tmp_path):
    piped, tagged = (encode(tmp_path / name, tones(440)) for name in ("a.wav", "a.mp3"))
    data = bytearray(piped.read_bytes())
    for start in 4, data.index(b"data") + 4:
        data[start : start + 4] = b"\xff" * 4
    piped.write_bytes(data)
    tagged.write_bytes(tagged.read_bytes() + b"LYRICSBEGIN" + b"la " * 300)
    assert [pitch(*read_audio(path)) for path in (piped, tagged)] == [440, 440]


def test_refuses_what_is_not_a_recording(tmp_path):
    assert "does not exist" in refusal(tmp_path / "missing.wav")
    assert "cannot be read" in refusal(tmp_path)
    (tmp_path / "empty.wav").touch()
    assert "is empty" in refusal(tmp_path / "empty.wav")
    for suffix in CODECS:
        (tmp_path / f"text{suffix}").write_text("This is not sound.\n" * 200)
        refusal(tmp_path / f"text{suffix}")


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("list.wav", "ffconcat version 1.0\nfile other.mp3\n"),
        ("list.m3u8", "#EXTM3U\n#EXT-X-TARGETDURATION:2\n#EXTINF:2,\nother.mp3\n#EXT-X-ENDLIST\n"),
    ],
)
def test_a_playlist_is_not_followed(tmp_path, monkeypatch, name, text):
    monkeypatch.chdir(tmp_path)
    encode(tmp_path / "other.mp3", tones(440))
    Path(name).write_text(text)
    assert "cannot be read as audio" in refusal(Path(name))


def test_audio_is_known_by_its_suffix_in_any_case():
    assert all(is_audio_name(Path(name)) for name in ("a.WAV", "a.b.m4a", "a.sph", "a.opus"))
    assert not any(is_audio_name(Path(name)) for name in ("a.png", "wav", "wav.scp", "a.m3u"))


def test_encoded_speech_keeps_its_features(real_data, tmp_path):
    paths = sorted((real_data / "speechocean762").rglob("*.WAV"))[::12]
    originals = np.array([cortical(*read_audio(path)) for path in paths])
    spread = originals.std(axis=0)
    samples, rate = read_audio(paths[0])
    for suffix in CODECS:
        quiet_stereo = [resample(samples, rate, 48_000) / 10] * 2
        copy = cortical(*read_audio(encode(tmp_path / f"a{suffix}", quiet_stereo, 48_000, 128_000)))
        distances = np.linalg.norm((originals - np.asarray(copy)) / spread, axis=1)
        assert distances[0] < 0.15 * distances[1:].min(), suffix


def test_joined_recordings_of_different_kinds_are_read_whole(tmp_path):
    first = encode(tmp_path / "a.mp3", tones(440, seconds=1)).read_bytes()
    second = encode(tmp_path / "b.mp3", tones(880, 880, rate=22_050), 22_050).read_bytes()
    (tmp_path / "joined.mp3").write_bytes(first + second)
    samples, rate = read_audio(tmp_path / "joined.mp3")
    assert (pitch(samples[: rate // 2], rate), pitch(samples[-rate:], rate)) == (440, 880)
