"""Paints any box of a scene: codes, noise and runtimes. It opens no file of the user's."""
