"""The options that say how pictures are scored."""

from pathlib import Path
from typing import Annotated

import typer

Metrics = Annotated[
    str | None,
    typer.Option(
        help="Any of fid, fid-published, kid, fd-dino, lpips, psnr, ssim, error, spectral-angle, "
        "diversity, diversity-lpips, miou, class-accuracy and pixel-accuracy. By default, all "
        "that suit the target.",
        metavar="fid,ssim",
    ),
]
Tile = Annotated[int, typer.Option(help="Cut larger rasters into tiles up to this.", metavar="PX")]
Segmenter = Annotated[
    Path | None, typer.Option(help="For mIoU: a file from rsgan segmenter.", metavar="FILE")
]
FidWeights = Annotated[
    Path | None, typer.Option(help="The Inception weights of published FIDs.", metavar="FILE")
]
Device = Annotated[str, typer.Option(help="auto, cpu, cuda or cuda:N.", metavar="D")]
