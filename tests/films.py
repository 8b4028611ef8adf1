"""Makes videos."""

from fractions import Fraction

import av
import numpy as np

CODECS = {"webm": ("libvpx", "libopus"), "avi": ("mpeg4", "mp3"), "3gp": ("mpeg4", "aac")}


def film(path, frames, sound=None, rate=5, times=None, prepare=None, options=None, gop=10):
    """`sound` is at 16 kHz, `times` are in frames, and `prepare` may change the video stream."""
    picture_codec, sound_codec = CODECS.get(path.suffix[1:].lower(), ("libx264", "aac"))
    with av.open(path, "w", options=options) as file:
        if frames:
            stream = file.add_stream(picture_codec, rate)
            codec = stream.cctx
            codec.width, codec.height = frames[0].size
            codec.pix_fmt, codec.bit_rate, codec.gop_size = "yuv420p", 2_000_000, gop
            codec.thread_count = 1
            if picture_codec == "libx264":
                codec.options = {"crf": "12", "preset": "veryfast", "sc_threshold": "0"}
            if prepare:
                prepare(stream)
        if sound is not None:
            audio = file.add_stream(sound_codec, 16000, layout="mono")
            audio.cctx.bit_rate = 64_000
            block = av.AudioFrame.from_ndarray(np.float32(sound)[None], "flt", "mono")
            block.sample_rate, block.pts = 16000, 0
            file.mux([*audio.encode(block), *audio.encode()])
        for time, image in zip(times or range(len(frames)), frames, strict=True):
            frame = av.VideoFrame.from_image(image)
            frame.pts, frame.time_base = time, Fraction(1, rate)
            file.mux(stream.encode(frame))
        if frames:
            file.mux(stream.encode())
    return path
