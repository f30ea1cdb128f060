"""Pretrained weights from the Hugging Face hub, with no connection once they are cached."""

from collections.abc import Callable
from typing import TypeVar

from ..errors import ModelError, RsganError

_Network = TypeVar("_Network")


def with_pretrained(
    what: str,
    build: Callable[[], _Network],
    remedy: str = "",
    failure: type[RsganError] = ModelError,
) -> _Network:
    """Call ``build``, which loads the weights named ``what``: from the cache, or else the hub."""
    from huggingface_hub import constants

    constants.HF_HUB_DISABLE_TELEMETRY = True
    offline, constants.HF_HUB_OFFLINE = constants.HF_HUB_OFFLINE, True
    try:
        try:
            return build()
        except OSError:
            constants.HF_HUB_OFFLINE = offline
            return build()
    except Exception as error:  # The hub's HTTP client has errors of its own.
        raise failure(
            f"Cannot load the pretrained weights {what}, which the first use downloads from "
            f"huggingface.co ({str(error).splitlines()[0].rstrip('.')}). Without a connection, "
            f"copy {constants.HF_HUB_CACHE} from a machine that has them. {remedy}".strip()
        ) from error
    finally:
        constants.HF_HUB_OFFLINE = offline
