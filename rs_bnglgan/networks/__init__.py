"""The BnGLGAN networks and losses, in torch. Nothing here touches files or rasters."""

CODE_SIZE = 8
"""Values in each of the two codes. It stands here so that it can be read without torch."""
