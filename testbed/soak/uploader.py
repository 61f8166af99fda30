"""What the soak's devices and growers send."""

import hashlib
import io
import random
from datetime import date, timedelta

from PIL import Image

from pestline.demo.insects import as_jpeg
from testbed.annotations import voc
from testbed.bucket import WatchedBucket
from testbed.site import BEETLE, FRAME_SIZE, HOPPER, MOTH, insect, trap_frame

FRAMES = "frames"  # The folder in the bucket, beside `uploads`.


class Uploader:
    """Sends each night's photos, some late, again, over an old key, or broken."""

    def __init__(self, bucket: WatchedBucket, rng: random.Random) -> None:
        self._bucket, self._rng = bucket, rng
        self._present: dict[str, bytes] = {}
        self._late: dict[str, bytes] = {}
        self._drawn = 0
        self.ever: set[tuple[str, str]] = set()  # Keys and ids.

    def night(self, number: int, grower: str) -> None:
        rng, earlier = self._rng, sorted(self._present)
        day = f"{date(2024, 6, 1) + timedelta(number):%Y%m%d}"
        files, self._late = self._late, {}
        for species in (BEETLE, HOPPER, MOTH):
            for trap in range(3 if number else 15):
                files[f"{species}/t{trap}-{day}22{rng.randrange(60):02d}00.jpg"] = self._draw(
                    species
                )
        held_back, broken = rng.sample(sorted(files), 2)
        self._late = {held_back: files.pop(held_back), broken: files[broken]}
        files[broken] = files[broken][:2000]
        files[f"{BEETLE}/{grower}-{day}120000.jpg"] = self._draw(BEETLE)
        if whole := [key for key in earlier if len(self._present[key]) > 2000 and key not in files]:
            again, smaller, overwritten, deleted = rng.sample(whole, 4)
            files[f"{_folder(again)}/again{number}.jpg"] = self._present[again]
            half = Image.open(io.BytesIO(self._present[smaller])).reduce(2)
            files[f"{_folder(smaller)}/small{number}.jpg"] = as_jpeg(half, quality=70)
            files[overwritten] = self._draw(_folder(overwritten))
            self._bucket.delete(deleted)
            del self._present[deleted]
        self._present |= files
        for key, data in files.items():
            self._send(key, data)
        for device in ("card", grower) if number else [f"card{n}" for n in range(6)] + [grower]:
            self._send_frame(f"{device}-{day}230000", is_boxed=number % 4 == 0)

    def forget(self, grower: str) -> None:
        """The grower's files stay in the bucket, so each night must keep them out."""
        self.ever = {(key, id_) for key, id_ in self.ever if grower not in key}
        self._present = {key: data for key, data in self._present.items() if grower not in key}

    def _send_frame(self, stem: str, is_boxed: bool) -> None:
        self._drawn += 1
        frame, boxes = trap_frame(self._drawn)
        self._send(f"{stem}.jpg", frame, FRAMES)
        for key, text in voc(stem, FRAME_SIZE, boxes).items() if is_boxed else ():
            self._send(key, text.encode() if isinstance(text, str) else text, FRAMES)

    def _send(self, key: str, data: bytes, folder: str = "uploads") -> None:
        self._bucket.client.put_object(Bucket=self._bucket.name, Key=f"{folder}/{key}", Body=data)
        self.ever.add((key, hashlib.sha256(data).hexdigest()))

    def _draw(self, species: str) -> bytes:
        self._drawn += 1
        return insect(self._drawn, species)


def _folder(key: str) -> str:
    return key.partition("/")[0]
