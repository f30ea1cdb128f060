"""Turn one kind of raster into another with the BnGLGAN paired GAN.

Names load on first use, so that ``rsgan --help`` does not wait for GDAL or torch.
"""

import os
from pathlib import Path

import lazy_loader

# ONNX Runtime reads this as it is imported, whether by the runtime or by the exporter.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

# In a checkout, cli/ and configs/ lie beside the package. This finds them with no install.
if not (Path(__file__).parent / "cli").is_dir():
    __path__.append(str(Path(__file__).parent.parent))

__version__ = "0.4.0"
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
