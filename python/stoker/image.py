"""Operations on every image field of a sample, for `DataFlow.map`. One random draw moves them all.

They take encoded images, or uint8 arrays of height x width x channels, and their parameters mean
what they do in torchvision. Neighbouring operations fuse: only the pixels that reach the result are
decoded, and they are resized, flipped and normalized in one pass, without the GIL.
"""

from stoker._core import (
    CenterCrop,
    Decode,
    Encoded,
    RandomCrop,
    RandomFlip,
    RandomResizedCrop,
    Resize,
    ToTensor,
    encode_png,
    from_bytes,
    from_file,
    imagenet_mean,
    imagenet_std,
)

__all__ = [
    "CenterCrop",
    "Decode",
    "Encoded",
    "RandomCrop",
    "RandomFlip",
    "RandomResizedCrop",
    "Resize",
    "ToTensor",
    "encode_png",
    "from_bytes",
    "from_file",
    "imagenet_mean",
    "imagenet_std",
]
