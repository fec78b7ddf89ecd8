"""Image operations against torchvision v2 and Pillow, at fixed parameters."""

import io
import itertools

import numpy as np
import pytest
import torch
from helpers import photo
from PIL import Image
from torchvision import tv_tensors
from torchvision.transforms import InterpolationMode, v2
from torchvision.transforms.v2 import functional

import stoker
from stoker import image

PIXELS = np.array(photo(61, 83))
NEAREST, BILINEAR = InterpolationMode.NEAREST, InterpolationMode.BILINEAR


def ours(*operations, count=1, **fields):
    return list(stoker.from_items([{"image": PIXELS} | fields] * count).map(*operations))


def planar(pixels):
    return torch.from_numpy(pixels).permute(2, 0, 1).contiguous()


def agreement(pixels, tensor, levels):
    """The share of values that lie within so many levels of the tensor's."""
    expected = tensor.permute(1, 2, 0).numpy()
    return pixels.shape == expected.shape and np.mean(
        np.abs(pixels.astype(int) - expected) <= levels
    )


def resized(size, mode, **options):
    def resize(tensor):
        return functional.resize(tensor.float(), size, mode, **options).round().clamp(0, 255)

    return resize


def affine(mode, fill):
    return lambda x: functional.affine(x, 25, [0, 0], 1.2, [10, -6], mode, fill=fill)


AFFINE = {"degrees": (25, 25), "scale": (1.2, 1.2), "shear": (10, 10), "shear_y": (-6, -6)}

# Ours, theirs, and the greatest difference in levels.
CASES = [
    (image.Resize(40, max_size=50), resized([40], BILINEAR, max_size=50), 1),
    (image.RandomResize(70, 71), resized([70], BILINEAR), 1),
    (
        image.Resize((30, 131), interpolation="bicubic"),
        resized([30, 131], InterpolationMode.BICUBIC),
        1,
    ),
    (
        image.Resize((97, 33), interpolation="nearest"),
        resized([97, 33], InterpolationMode.NEAREST_EXACT),
        0,
    ),
    (image.Pad((1, 2, 3, 4), fill=9), lambda x: functional.pad(x, [1, 2, 3, 4], 9), 0),
    (image.Paste((70, 90), placement="corner"), lambda x: functional.pad(x, [0, 0, 7, 9]), 0),
    (image.Paste((70, 90)), lambda x: functional.center_crop(x, [70, 90]), 0),
    (image.RandomTranspose(1), lambda x: x.transpose(1, 2), 0),
    (image.RandomRotation((90, 90), bounds="expand"), lambda x: x.rot90(1, (1, 2)), 0),
    (
        image.RandomRotation((33, 33), interpolation="bilinear"),
        lambda x: functional.rotate(x, 33, BILINEAR),
        1,
    ),
    (image.RandomAffine(**AFFINE, interpolation="bilinear"), affine(BILINEAR, None), 1),
    *[
        (image.ColorJitter(brightness=(f, f)), lambda x, f=f: functional.adjust_brightness(x, f), 1)
        for f in (0.3, 1.7)
    ],
    *[
        (image.ColorJitter(contrast=(f, f)), lambda x, f=f: functional.adjust_contrast(x, f), 1)
        for f in (0.3, 1.7)
    ],
    *[
        (image.ColorJitter(saturation=(f, f)), lambda x, f=f: functional.adjust_saturation(x, f), 1)
        for f in (0, 1.7)
    ],
    *[
        (image.ColorJitter(hue=(f, f)), lambda x, f=f: functional.adjust_hue(x, f), 1)
        for f in (-0.5, -0.07, 0.3)
    ],
    (image.RandomGamma((0.6, 0.6)), lambda x: functional.adjust_gamma(x, 0.6), 1),
    (image.Grayscale(), functional.rgb_to_grayscale, 1),
    (image.Grayscale(3), lambda x: functional.rgb_to_grayscale(x, 3), 1),
    (image.GaussianBlur(9, 1.7), lambda x: functional.gaussian_blur(x, [9, 9], [1.7, 1.7]), 1),
    (image.GaussianBlur(23, 0.4), lambda x: functional.gaussian_blur(x, [23, 23], [0.4, 0.4]), 1),
]


@pytest.mark.parametrize(
    ("operation", "theirs", "levels"), CASES, ids=[repr(case[0]) for case in CASES]
)
def test_against_torchvision(operation, theirs, levels):
    assert agreement(ours(operation)[0]["image"], theirs(planar(PIXELS)), levels) == 1


@pytest.mark.parametrize(
    ("operation", "theirs"),
    [
        (image.RandomAffine(**AFFINE, fill=7), affine(NEAREST, [7])),
        (image.RandomRotation((-20, -20)), lambda x: functional.rotate(x, -20)),
        (
            image.RandomRotation((50, 50), bounds="expand"),
            lambda x: functional.rotate(x, 50, expand=True),
        ),
        (
            image.Resize((40, 50)),
            lambda x: functional.resize(x, [40, 50], InterpolationMode.NEAREST_EXACT),
        ),
        (image.RandomFlip(1), functional.horizontal_flip),
    ],
)
def test_masks_boxes_and_points_move_as_in_torchvision(operation, theirs):
    boxes = np.array([[20, 15, 45.5, 40], [30, 20, 60, 44]], np.float32)
    (sample,) = ours(operation, mask=PIXELS[..., :1], boxes=boxes, points=boxes[:, :2])
    is_filled = "fill=7" in repr(operation)
    # Nearest neighbours differ where a pixel's centre falls on an edge.
    if "Resize" not in repr(operation):
        assert agreement(sample["image"], theirs(planar(PIXELS)), 0) > 0.999
    moved_mask = theirs(planar(PIXELS)[:1])
    assert agreement(sample["mask"], moved_mask, 7 * is_filled) > 0.999
    canvas = {"canvas_size": PIXELS.shape[:2]}
    expected = theirs(
        tv_tensors.BoundingBoxes(boxes, format="XYXY", clamping_mode="hard", **canvas)
    )
    # An expanded torchvision canvas moves boxes by its size before rounding.
    slack = 1 if "expand" in repr(operation) else 1e-3
    np.testing.assert_allclose(sample["boxes"], expected, atol=slack)
    if "Flip" not in repr(operation):  # There torchvision takes points for pixel centres.
        expected = theirs(tv_tensors.KeyPoints(boxes[:, :2], **canvas))
        np.testing.assert_allclose(sample["points"], expected, atol=slack)


def test_a_shift_is_by_whole_pixels_within_its_bounds():
    samples = ours(image.RandomAffine(translate=(0.2, 0.1)), count=60, points=[[0.0, 0.0]])
    shifts = np.array([sample["points"][0] for sample in samples])
    assert (abs(shifts).max(0) <= [17, 6]).all()
    assert (np.ptp(shifts, axis=0) > [25, 9]).all()
    for sample, shift in zip(samples, shifts.tolist(), strict=True):
        assert (
            agreement(sample["image"], functional.affine(planar(PIXELS), 0, shift, 1, [0, 0]), 0)
            == 1
        )


def test_rotating_and_cropping_leaves_no_border():
    white = np.full((50, 90, 3), 255, np.uint8)
    for sample in ours(image.RandomRotation(180, bounds="crop"), count=100, image=white):
        assert sample["image"].min() == 255
        assert sample["image"][..., 0].size >= 34 * 34


@pytest.mark.parametrize("name", v2.RandAugment._AUGMENTATION_SPACE)
@pytest.mark.parametrize("is_trivial", [False, True])
def test_the_operations_of_the_policies_are_torchvisions(name, is_trivial):
    """Each result is one that torchvision can give, and both signs or all magnitudes occur."""
    bins = 5 if is_trivial else 31  # None puts a threshold on a level, where float32 would decide.
    if is_trivial:
        theirs, operation = (
            v2.TrivialAugmentWide(bins),
            image.TrivialAugment(num_magnitude_bins=bins, operations=[name]),
        )
    else:
        theirs, operation = v2.RandAugment(), image.RandAugment(1, 11, operations=[name])
    magnitudes_of, is_signed = theirs._AUGMENTATION_SPACE[name]
    magnitudes = magnitudes_of(bins, *PIXELS.shape[:2])
    amounts = (
        [0]
        if magnitudes is None
        else magnitudes.tolist()
        if is_trivial
        else [magnitudes[11].item()]
    )
    amounts = sorted({*amounts, *(-amount for amount in amounts if is_signed)})
    # A narrow range gives contrast something to do, but Solarize needs levels above its thresholds.
    pixels = PIXELS if name == "Solarize" else PIXELS // 2 + 20
    apply = theirs._apply_image_or_video_transform
    options = [apply(planar(pixels), name, amount, NEAREST, theirs._fill) for amount in amounts]
    is_warp = name in ("ShearX", "ShearY", "Rotate")
    seen = set()
    for sample in ours(operation, count=60, image=pixels):
        shares = [agreement(sample["image"], option, 0 if is_warp else 1) for option in options]
        assert max(shares) >= (0.98 if is_warp else 1)
        seen.add(np.argmax(shares))
    assert len(seen) == len(amounts)


def test_colour_jitter_takes_every_order():
    steps = [
        (functional.adjust_brightness, 1.8),
        (functional.adjust_contrast, 0.3),
        (functional.adjust_saturation, 3),
    ]
    options = []
    for order in itertools.permutations(steps):
        options.append(planar(PIXELS))
        for adjust, amount in order:
            options[-1] = adjust(options[-1], amount)
    samples = ours(image.ColorJitter((1.8, 1.8), (0.3, 0.3), (3, 3)), count=60)
    shares = np.array(
        [[agreement(one["image"], option, 1) for option in options] for one in samples]
    )
    assert shares.max(1).min() > 0.999
    assert len(set(shares.argmax(1))) == 6


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_jpeg_noise_is_pillows():
    file = io.BytesIO()
    Image.fromarray(PIXELS).save(file, "JPEG", quality=30)
    np.testing.assert_array_equal(ours(image.JpegNoise((30, 30)))[0]["image"], Image.open(file))
    assert (
        agreement(
            ours(image.JpegNoise((30, 30)))[0]["image"], functional.jpeg(planar(PIXELS), 30), 0
        )
        == 1
    )


def test_noise_has_the_stated_distribution():
    grey = np.full((200, 200, 3), 128, np.uint8)
    noise = ours(image.GaussianNoise(0.05), image=grey)[0]["image"] - 128.0
    assert (noise.mean(), noise.std()) == pytest.approx((0, 12.75), abs=0.1)
    assert np.mean(abs(noise) > 25.5) == pytest.approx(0.0455, abs=0.003)
    specks = ours(image.SaltAndPepper(0.1, 0.02), image=grey)[0]["image"]
    assert (np.ptp(specks, axis=2) == 0).all()
    assert ((specks == 255).mean(), (specks == 0).mean()) == pytest.approx((0.1, 0.02), abs=0.005)
    lit = np.array(
        [one["image"][0, 0] for one in ours(image.Lighting(0.5), count=2000, image=grey[:1, :1])]
    )
    values, vectors = np.linalg.eigh(np.cov(lit.T))
    assert values[::-1][:2] ** 0.5 == pytest.approx([127.5 * 0.2175, 127.5 * 0.0188], rel=0.06)
    assert abs(vectors[:, 2]) == pytest.approx([0.5675, 0.5808, 0.5836], abs=0.01)


def test_erasing_is_distributed_as_torchvisions():
    white = np.full((40, 60, 3), 255, np.uint8)
    erased = np.array(
        [one["image"][..., 0] == 0 for one in ours(image.RandomErasing(), count=2000, image=white)]
    )
    torch.manual_seed(0)
    theirs = np.array([v2.RandomErasing()(planar(white))[0] == 0 for _ in range(2000)])
    assert abs(erased.mean(0) - theirs.mean(0)).max() < 0.05
    assert erased.mean() == pytest.approx(theirs.mean(), rel=0.08)
    assert (erased == erased.any(1, keepdims=True) & erased.any(2, keepdims=True)).all()


@pytest.mark.parametrize("channels_last", [False, True])
def test_standardize(channels_last):
    to_tensor, floats = image.ToTensor(channels_last=channels_last), planar(PIXELS).double()
    for options, axes in [({}, (0, 1, 2)), ({"per_channel": True}, (1, 2))]:
        expected = (floats - floats.mean(axes, keepdim=True)) / floats.std(
            axes, correction=0, keepdim=True
        )
        np.testing.assert_allclose(
            ours(to_tensor, image.Standardize(**options))[0]["image"], expected, atol=1e-5
        )
    scaled = ours(to_tensor, image.Standardize(min_max=True), image=PIXELS // 3 + 9)[0]["image"]
    assert (scaled.min(), scaled.max()) == pytest.approx((0, 1))
    assert not ours(to_tensor, image.Standardize(), image=PIXELS * 0 + 9)[0]["image"].any()


@pytest.mark.parametrize("channels_last", [False, True])
@pytest.mark.parametrize("name", ["MixUp", "CutMix"])
def test_mixing_is_torchvisions_at_the_drawn_share(name, channels_last):
    items = [{"image": photo(12, 16, label), "label": label} for label in range(4)]
    plain = stoker.from_items(items).map(image.ToTensor(channels_last=channels_last)).batch(4)
    (batch,) = plain
    images = tv_tensors.Image(torch.from_numpy(batch["image"]))
    flow, theirs = (
        plain.map(getattr(image, name)(5, alpha=0.7)),
        getattr(v2, name)(num_classes=5, alpha=0.7),
    )
    shares = []
    for _ in range(300):
        (mixed,) = flow
        shares.append(float(mixed["label"][0, 0]))
        rows, columns = np.nonzero((mixed["image"] != batch["image"]).any((0, 1)))
        box = (
            [columns.min(), rows.min(), columns.max() + 1, rows.max() + 1] if len(rows) else [0] * 4
        )
        if name == "CutMix":
            assert shares[-1] == pytest.approx(1 - (box[2] - box[0]) * (box[3] - box[1]) / 192)
        labels = torch.from_numpy(batch["label"])
        parameters = {
            "lam": shares[-1],
            "lam_adjusted": shares[-1],
            "box": box,
            "labels": labels,
            "batch_size": 4,
        }
        np.testing.assert_allclose(mixed["image"], theirs.transform(images, parameters), atol=1e-6)
        np.testing.assert_allclose(mixed["label"], theirs.transform(labels, parameters), atol=1e-6)
    torch.manual_seed(0)
    their_shares = [theirs(images, labels)[1][0, 0].item() for _ in range(1000)]
    quartiles = [np.quantile(one, [0.25, 0.5, 0.75]) for one in (shares, their_shares)]
    assert quartiles[0] == pytest.approx(quartiles[1], abs=0.08)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: image.ColorJitter(hue=0.6), "ColorJitter: hue must be"),
        (lambda: image.ColorJitter(-0.1), "ColorJitter: brightness must be"),
        (lambda: image.GaussianBlur(4), "kernel_size must be odd"),
        (lambda: image.RandomRotation(5, interpolation="box"), "bilinear or bicubic, not box"),
        (lambda: image.RandomAffine(scale=(2, 1)), "RandomAffine: scale must be"),
        (lambda: image.RandomErasing(float("nan")), "RandomErasing: p must be"),
        (lambda: image.RandAugment(magnitude=31), "magnitude must be between 0 and 30"),
        (lambda: image.TrivialAugment(operations=["Invert"]), "unknown operation 'Invert'"),
        (lambda: image.OneOf([image.Grayscale()], [1, 2]), "one for each choice"),
        (lambda: image.MixUp(10, alpha=0), "MixUp: alpha must be above 0"),
        (lambda: ours(image.MixUp(3), label=1), "put this after ToTensor and batch"),
        (lambda: ours(image.Standardize()), "between ToTensor and batch"),
        (lambda: ours(image.Only("depth", image.Grayscale())), "Only: there is no field 'depth'"),
        (lambda: ours(image.Paste(10)), "does not fit on 10 x 10"),
        (lambda: ours(image.Pad(1), boxes=[[9, 9, 3, 4]]), "not x, y, width, height"),
        (
            lambda: ours(image.Pad(1), boxes=[[1, 1, 3, 4]], labels=[1, 2]),
            "'labels' must have a row",
        ),
        (
            lambda: ours(image.Pad(1, mask_fill=-1), mask=PIXELS[..., 0]),
            "uint8 cannot hold the value -1",
        ),
    ],
)
def test_mistakes_are_refused_by_name(make, message):
    with pytest.raises(stoker.Error, match=message):
        make()
