"""Makes small scans, recordings and videos."""

import io
import subprocess
import tempfile
from pathlib import Path

import av
import numpy as np
from PIL import Image, ImageDraw, ImageFont

RATE = 22_050


def printed(*texts, size=(900, 300), ink="black", paper="white", mode="RGB"):
    """Each text is (x, y, words), or the words alone for one near the top left corner."""
    picture = Image.new(mode, size, paper)
    for text in texts:
        x, y, words = (40, 40, text) if isinstance(text, str) else text
        ImageDraw.Draw(picture).text((x, y), words, ink, ImageFont.load_default(26), spacing=10)
    return picture


def saved(picture, kind="PNG", **options):
    file = io.BytesIO()
    picture.copy().save(file, kind, **options)
    return file.getvalue()


def spoken(words):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "speech.wav"
        subprocess.run(["espeak-ng", "-v", "en-us", "-s", "140", "-w", path, words], check=True)
        return np.frombuffer(path.read_bytes()[44:], np.int16) / 32768


def silence(seconds):
    return np.zeros(int(seconds * RATE))


def recorded(*sounds, container="wav", codec="pcm_s16le", colours=(), rotation=0, **tags):
    """The sounds one after another, and a frame a second in each of the colours."""
    file = io.BytesIO()
    with av.open(file, "w", container) as output:
        output.metadata.update(tags)
        sound = output.add_stream(codec, 48_000 if "opus" in codec else RATE, layout="mono") if sounds else None
        if colours:
            video = output.add_stream("mpeg4", 1, width=64, height=48)
            if rotation:
                video.set_display_rotation(rotation)
            for colour in colours:
                output.mux(video.encode(av.VideoFrame.from_image(Image.new("RGB", (64, 48), colour))))
            output.mux(video.encode())
        if sound:
            frame = av.AudioFrame.from_ndarray(np.concatenate(sounds).astype(np.float32)[None], "flt", "mono")
            frame.rate, frame.pts = RATE, 0
            output.mux(sound.encode(frame) + sound.encode())
    return file.getvalue()
