"""The BnGLGAN networks and losses, in torch. Nothing here touches files or rasters."""

CODE_SIZE = 8
"""Values in each of the two codes. It stands here so that it can be read without torch."""

KIND_PLANES = (
    *("red", "green", "blue", "direction x", "direction y"),
    *("built", "paved", "grassy", "wooded", "wet", "tilled", "busy"),
    *("pixel size", "distance", "slope x", "slope y"),
)
"""The source of a model of kinds. It travels as bytes, and is standardised where it is used."""

BYTE_CENTRE, BYTE_SPREAD = 128, 64
