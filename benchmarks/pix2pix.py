"""The peer: pix2pix's U-Net-256, rebuilt from Isola et al. 2017, section 6.1.1, in a tile loop.

    python benchmarks/pix2pix.py map.tif out.tif [DEVICE | --geoai]

Its weights are random, which changes nothing about its speed.
"""

import os
import statistics
import sys
import time
import warnings

import rasterio
import torch
from rasterio.windows import Window
from torch import Tensor, nn

TILE = 256
OVERLAP = 64
WIDTHS = (64, 128, 256, 512, 512, 512, 512, 512)


class UNet256(nn.Module):
    """Eight 4x4 stride-2 convolutions down, eight up, and a skip between each mirrored pair."""

    def __init__(self) -> None:
        super().__init__()
        self.down = nn.ModuleList()
        self.up = nn.ModuleList()
        for depth, (outer, inner) in enumerate(zip((3, *WIDTHS), WIDTHS, strict=False)):
            first, last = depth == 0, depth == len(WIDTHS) - 1
            self.down.append(
                nn.Sequential(
                    nn.Identity() if first else nn.LeakyReLU(0.2),
                    nn.Conv2d(outer, inner, 4, 2, 1),
                    nn.Identity() if first or last else nn.BatchNorm2d(inner),
                )
            )
            self.up.append(
                nn.Sequential(
                    nn.ReLU(),
                    nn.ConvTranspose2d(inner if last else 2 * inner, outer, 4, 2, 1),
                    nn.Identity() if first else nn.BatchNorm2d(outer),
                    nn.Dropout(0.5) if 4 <= depth <= 6 else nn.Identity(),
                )
            )

    def forward(self, image: Tensor) -> Tensor:
        skips = []
        for layer in self.down:
            image = layer(image)
            skips.append(image)
        image = self.up[-1](skips.pop())
        for layer in reversed(self.up[:-1]):
            image = layer(torch.cat([image, skips.pop()], dim=1))
        return torch.tanh(image)


@torch.inference_mode()
def translate(source: str, destination: str, device: str = "cpu") -> None:
    """Run overlapping tiles, keep the middle of each, and write a tiled, compressed GeoTIFF."""
    network = UNet256().eval().to(device)
    step, margin = TILE - OVERLAP, OVERLAP // 2
    with rasterio.open(source) as scene:
        profile = scene.profile | {"tiled": True, "compress": "deflate", "zlevel": 1}
        columns = -(-scene.width // step)
        with rasterio.open(destination, "w", **profile) as output:
            for top in range(0, scene.height, step):
                window = Window(-margin, top - margin, columns * step + OVERLAP, TILE)
                strip = torch.from_numpy(scene.read(window=window, boundless=True)).to(device)
                strip = strip / 127.5 - 1
                tiles = [
                    network(strip[None, :, :, left : left + TILE])[0]
                    for left in range(0, scene.width, step)
                ]
                row = torch.cat([tile[:, margin:-margin, margin:-margin] for tile in tiles], dim=2)
                height = min(step, scene.height - top)
                pixels = (row[:, :height, : scene.width] * 127.5 + 127.5).byte().cpu().numpy()
                output.write(pixels, window=Window(0, top, scene.width, height))


def through_geoai(source: str, destination: str) -> None:
    """geoai's own tile loop, with its default tiles, batches and blending."""
    os.environ |= {"HF_HUB_DISABLE_TELEMETRY": "1", "NO_ALBUMENTATIONS_UPDATE": "1"}
    from geoai.inference import predict_geotiff

    predict_geotiff(
        UNet256(),
        source,
        destination,
        num_classes=3,
        output_dtype="uint8",
        output_nodata=0,
        postprocess_fn=lambda values: values * 127.5 + 127.5,
        device="cpu",
        verbose=False,
    )


def bare_rate(threads: int) -> float:
    """Pixels a second through the network alone in ONNX Runtime: no files, no overlap."""
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime

    tile = torch.randn(1, 3, 512, 512)
    with warnings.catch_warnings(action="ignore"):
        program = torch.onnx.export(UNet256().eval(), (tile,), input_names=["tile"], verbose=False)
    assert program is not None
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    session = onnxruntime.InferenceSession(program.model_proto.SerializeToString(), options)
    seconds = []
    for _ in range(20):
        started = time.perf_counter()
        session.run(None, {"tile": tile.numpy()})
        seconds.append(time.perf_counter() - started)
    return 512**2 / statistics.median(seconds)


if __name__ == "__main__":
    if "--geoai" in sys.argv:
        through_geoai(*sys.argv[1:3])
    else:
        translate(*sys.argv[1:])
