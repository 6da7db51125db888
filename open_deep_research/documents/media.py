"""Decode sound and video with PyAV."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from open_deep_research.core.errors import DocumentError, MissingExtraError
from open_deep_research.documents.transcript import timestamp

if TYPE_CHECKING:
    from PIL.Image import Image

RATE = 16_000
MAX_HOURS = 6

Samples = NDArray[np.float32]

# A playlist or a reference inside a file would have FFmpeg open other files and addresses.
_CONFINED = {
    "format_whitelist": "wav,w64,aiff,caf,au,amr,mp3,aac,flac,ogg,mov,matroska,avi,asf,flv,mpeg,mpegts",
    "protocol_whitelist": "none",
}
_TAGS = ("title", "artist", "album", "date", "creation_time")


class Facts(NamedTuple):
    seconds: float | None
    picture_size: tuple[int, int] | None
    has_sound: bool
    tags: dict[str, str]


def describe(data: bytes) -> Facts:
    with _opened(data) as file:
        video, sound = _video_in(file), file.streams.best("audio")
        tags = {name.lower(): value for name, value in ((sound.metadata if sound else {}) | file.metadata).items()}
        return Facts(
            _seconds(file),
            (video.width, video.height) if video else None,
            sound is not None,
            {name: " ".join(tags[name].split())[:300] for name in _TAGS if tags.get(name, "").strip()},
        )


def decode_sound(data: bytes) -> Iterator[Samples]:
    """Yield the sound track in mono at `RATE`. Damaged or missing stretches are silent, so times stay right."""
    import av

    with _opened(data) as file:
        _check_length(_seconds(file) or 0)
        stream = file.streams.best("audio")
        if stream is None:
            return
        origin, count = (file.start_time or 0) / 1e6, 0
        resampler, shape = None, None
        for frame in _frames(file, stream):
            gap = (frame.time or 0) - origin - count / RATE
            _check_length(count / RATE + max(gap, 0))
            for _ in range(round(gap * 10) if gap > 0.5 else 0):
                count += RATE // 10
                yield np.zeros(RATE // 10, np.float32)
            # Files that were joined can change their rate midway.
            if resampler is None or shape != (frame.format.name, frame.layout.name, frame.rate):
                resampler = av.AudioResampler("flt", "mono", RATE)
                shape = frame.format.name, frame.layout.name, frame.rate
            for converted in resampler.resample(frame):
                count += converted.samples
                yield np.nan_to_num(converted.to_ndarray()[0].astype(np.float32))


def frame_at(data: bytes, second: float) -> "Image":
    """Return what a video shows at that second, the right way up."""
    with _opened(data) as file:
        stream, length = _video_in(file), _seconds(file)
        if stream is None:
            raise DocumentError("it is a sound recording, with no picture")
        if length and second > length:
            raise DocumentError(f"it has no frame at {timestamp(second)}: it ends at {timestamp(length)}")
        moment = second + (file.start_time or 0) / 1e6
        if second:
            file.seek(int(moment / stream.time_base), stream=stream)
        shown = None
        for frame in _frames(file, stream):
            if shown is not None and (frame.time or 0) > moment + 1e-4:
                break
            shown = frame
        if shown is None:
            raise DocumentError("none of its frames can be decoded")
        picture: Image = shown.to_image().rotate(shown.rotation, expand=True)
        return picture


@contextmanager
def _opened(data: bytes) -> Iterator[Any]:
    try:
        import av
    except ImportError:
        raise DocumentError(str(MissingExtraError("reading sound or video", "media"))) from None
    try:
        with av.open(io.BytesIO(data), "r", container_options=dict(_CONFINED), metadata_errors="replace") as file:
            yield file
    except (av.FFmpegError, OSError) as error:
        raise DocumentError(f"it is a damaged or incomplete recording ({error.strerror})") from None


def _frames(file: Any, stream: Any) -> Iterator[Any]:
    import av

    failure, decoded = None, False
    for packet in file.demux(stream):
        try:
            frames = packet.decode()
        except av.InvalidDataError as error:
            failure = error
            continue
        decoded = decoded or bool(frames)
        yield from frames
    if failure and not decoded:
        raise failure


def _video_in(file: Any) -> Any:
    """An album's cover is stored as a video stream too."""
    return next((each for each in file.streams.video if not each.disposition & each.disposition.attached_pic), None)


def _seconds(file: Any) -> float | None:
    return file.duration / 1e6 if file.duration else None


def _check_length(seconds: float) -> None:
    if seconds > MAX_HOURS * 3600:
        raise DocumentError(f"it is longer than the limit of {MAX_HOURS} hours: split it into parts")
