"""The BnGLGAN networks and losses, in torch. Nothing here touches files or rasters."""
