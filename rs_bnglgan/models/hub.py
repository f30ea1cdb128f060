"""Pretrained weights from the Hugging Face hub, with no connection once they are cached."""

from collections.abc import Callable

from ..errors import ModelError, RsganError


def with_pretrained[Network](
    what: str,
    build: Callable[[], Network],
    remedy: str = "",
    failure: type[RsganError] = ModelError,
) -> Network:
    """Call ``build``, which loads the weights named ``what``: from the cache, or else the hub."""
    from huggingface_hub import constants

    constants.HF_HUB_DISABLE_TELEMETRY = True
    offline, constants.HF_HUB_OFFLINE = constants.HF_HUB_OFFLINE, True
    try:
        return build()
    except OSError:
        pass
    except Exception as error:  # It got as far as it did without the hub, so that is not the cause.
        raise failure(
            f"Cannot build the pretrained network {what} ({_cause(error)}). Check its name and "
            f"layers, and that its files in {constants.HF_HUB_CACHE} are whole."
        ) from error
    finally:
        constants.HF_HUB_OFFLINE = offline
    try:
        return build()
    except Exception as error:  # The hub's HTTP client has errors of its own.
        raise failure(
            f"Cannot load the pretrained weights {what}, which the first use downloads from "
            f"huggingface.co ({_cause(error)}). Without a connection, "
            f"copy {constants.HF_HUB_CACHE} from a machine that has them. {remedy}".strip()
        ) from error


def _cause(error: Exception) -> str:
    return str(error).partition("\n")[0].rstrip(".")
