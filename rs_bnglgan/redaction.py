"""Takes passwords and tokens out of text that is to be shown or stored.

The QGIS plugin carries a copy of this file, so it imports nothing of rsgan and runs in Python 3.9.
"""

import re
from urllib.parse import unquote

# The rest of a word, short of the punctuation that a sentence puts after it.
_REST = r"""[^\s"]*[^\s"'.,:;)]"""
# /vsicurl?header.X=...&url=... holds an encoded URL among headers, cookies and proxy passwords.
_CURL_OPTIONS = re.compile(rf"([/\\]vsicurl(?:_streaming)?)\?({_REST})")
# pathlib turns :// into :/ or :\, and a password may hold a slash or an at sign.
_USER = re.compile(r"(\w\w:[/\\]+)(?:[^\s/\\?]*|[^\s/\\?:@\[]{2,}:(?!\d+[/\\])\S*?[^\s/\\?]*)@")
_URL_QUERY = re.compile(rf"""(\w\w:[/\\][^\s?"]*)\?({_REST})""")
# GDAL quotes the last part of a URL, as it was given.
_BARE_QUERY = re.compile(rf"(\.\w+)(?:\?|%3F)((?=[\w.%-]+(?:=|%3D)|[\w-]{{8}}){_REST})", re.I)
# As in PG:dbname=maps password='a b', and PLMosaic:api_key=...
_CONNECTION_KEY = re.compile(
    r"""((?:password|pwd|api_?key|token|secret)=)(?:'(?:\\.|[^'])*'|"[^"]*"|[^\s"]+)""", re.I
)
# QGIS puts cloud keys after a path, as in /vsis3/maps/a.tif|credential:AWS_SECRET_ACCESS_KEY=...
_QGIS_CREDENTIAL = re.compile(rf"\|credential:{_REST}")
_CONNECTION_USER = re.compile(r"\b((?:georaster|geor|oci|odbc):)[^\s@]+@", re.I)


def redact(text: str) -> str:
    """``text`` with no URL's user, password or query, and no connection string's password."""
    text = _CURL_OPTIONS.sub(_plain_url, _QGIS_CREDENTIAL.sub("", text))
    text = _USER.sub(r"\1", text)
    # If a query holds a slash, GDAL takes what follows for the file's name.
    tails = [query.rpartition("/")[2] for _, query in _URL_QUERY.findall(text) if "/" in query]
    for pattern in (_URL_QUERY, _BARE_QUERY, _CONNECTION_USER):
        text = pattern.sub(r"\1", text)
    for tail in filter(None, tails):
        text = re.sub(rf"""(?<![^\s'"(]){re.escape(tail)}(?=[:,'"])""", "***", text)
    return _CONNECTION_KEY.sub(r"\1***", text)


def _plain_url(match: re.Match[str]) -> str:
    options = (unquote(option) for option in match[2].split("&"))
    url = next((option[4:] for option in options if option.lower().startswith("url=")), "")
    return f"{match[1]}/{url.replace(' ', '%20')}"
