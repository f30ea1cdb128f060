"""rsgan's Processing provider. It runs in QGIS's Python, 3.9 or later, and never imports rsgan."""


def classFactory(interface: object) -> object:
    from .provider import Plugin

    return Plugin(interface)
