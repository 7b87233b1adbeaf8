"""Writes picture.ppm and video.y4m into the current folder: moving gradients under noise."""
import random

random.seed(1)
NOISE = bytes(value % 24 for value in range(256))


def plane(width: int, height: int, shift: int) -> bytes:
    ramp = bytes(abs(x % 400 - 200) for x in range(width + 400))
    clean = b"".join(ramp[(y // 2 + shift) % 400:][:width] for y in range(height))
    noise = random.randbytes(len(clean)).translate(NOISE)
    total = int.from_bytes(clean, "big") + int.from_bytes(noise, "big")
    return total.to_bytes(len(clean), "big")


with open("picture.ppm", "wb") as picture:
    picture.write(b"P6 4000 3000 255\n" + plane(3 * 4000, 3000, 0))
with open("video.y4m", "wb") as video:
    video.write(b"YUV4MPEG2 W640 H360 F25:1 Ip C420\n")
    for frame in range(120):
        video.write(b"FRAME\n" + plane(640, 360, 3 * frame) + plane(320, 360, frame))
