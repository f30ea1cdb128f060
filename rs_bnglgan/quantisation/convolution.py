"""One convolution on bytes, with or without a scale and a shift that the codes decide."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from onnx import TensorProto

from .builder import Builder, Bytes
from .calibration import Coding, Floats

SIGNED_LIMIT = 64
"""Without VNNI, x86 adds two products of a byte and a signed weight in 16 bits, and saturates."""

INPUT_MULTIPLE, _OUTPUT_MULTIPLE = 4, 16  # The fast kernels take no other numbers of channels.

_UNSIGNED_LIMIT, _UNSIGNED_ZERO = 127, 128
_FEW_CHANNELS = 16
_LEAST_GAIN = np.float32(1e-3)
_DAMPING = 1e-3


@dataclass(frozen=True)
class Convolution:
    """``patches`` sample what it reads. ``style`` names the tensors of its gain and its shift.

    ``stride`` is 1, or 2 with an even kernel on a source of even size.
    """

    source: Bytes
    kernel: Floats
    bias: Floats
    patches: Floats | None
    stride: int = 1
    border: int = 0
    style: tuple[str, str] | None = None

    def build(self, builder: Builder, coding: Coding) -> Bytes:
        whole, steps, constant = self._rounded()
        source, whole, strides = self._arranged(builder, whole)
        gains: Any = (steps / coding.scale).astype(np.float32)
        bias: Any = np.rint((constant - coding.offset) / steps).astype(np.int32)
        # With signed weights, ONNX Runtime silently drops a bias that is not a constant.
        if self.style is None and np.abs(whole).max() <= SIGNED_LIMIT:
            spare = -len(whole) % _OUTPUT_MULTIPLE
            gains, bias = np.pad(gains, (0, spare), "edge"), np.pad(bias, (0, spare))
            weights, zero = np.pad(whole, [(0, spare), *[(0, 0)] * 3]).astype(np.int8), 0
        else:
            weights, zero = (whole + _UNSIGNED_ZERO).astype(np.uint8), _UNSIGNED_ZERO
        if self.style is not None:
            gain, shift = (builder.add("Reshape", each, np.array([-1])) for each in self.style)
            tiny = builder.add("Less", builder.add("Abs", gain), _LEAST_GAIN)
            gain = builder.add("Where", tiny, _LEAST_GAIN, gain)
            bias = builder.add("Div", builder.add("Sub", shift, coding.offset.astype("f4")), gain)
            bias = builder.add("Add", bias, constant.astype(np.float32))
            bias = builder.add("Round", builder.add("Div", bias, steps.astype(np.float32)))
            bias, gains = (
                builder.add("Cast", bias, to=TensorProto.INT32),
                builder.add("Mul", gain, gains),
            )
        plain = np.float32(1), np.uint8(0)
        inputs = source.name, *plain, weights, gains, np.array(zero, weights.dtype), *plain, bias
        attributes = {"strides": strides, "pads": [self.border] * 4, "channels_last": 1}
        made = Bytes("", coding, spare=len(weights) - len(whole))
        return builder.bytes(made, "QLinearConv", *inputs, **attributes)

    def _arranged(self, builder: Builder, whole: Floats) -> tuple[Bytes, Floats, tuple[int, int]]:
        """The same sums over fewer taps of more channels, as each tap has a fixed cost."""
        source, spare = self.source, self.source.spare
        if not source.channels_last and (spare := -whole.shape[1] % INPUT_MULTIPLE):
            source = builder.bytes(
                source, "Pad", source.name, np.array([0, 0, 0, 0, 0, spare, 0, 0])
            )
        whole = np.pad(whole, [(0, 0), (0, spare), (0, 0), (0, 0)])
        source = builder.laid_out(source, channels_last=True)
        if self.stride == 1:
            return source, whole, (1, 1)
        outputs, channels, side, _ = whole.shape
        rows = 2 if channels < _FEW_CHANNELS else 1
        blocks = whole.reshape(outputs, channels, side // rows, rows, side // 2, 2)
        whole = blocks.transpose(0, 3, 5, 1, 2, 4).reshape(outputs, -1, side // rows, side // 2)
        return builder.gathered(source, channels, rows), whole, (2 // rows, 1)

    def _rounded(self) -> tuple[Floats, Floats, Floats]:
        """The weights on bytes, the step of each output, and the value added to it."""
        coding, taps = self.source.coding, self.kernel[0, 0].size
        scale, offset = coding.scale.repeat(taps), coding.offset.repeat(taps)
        flat = self.kernel.reshape(len(self.kernel), -1).astype(np.float64)
        weights, constant = flat * scale, self.bias + flat @ offset
        # Colours and interpolation have whole weights already, which must stay exact.
        if np.ptp(scale) == 0 and (flat == np.rint(flat).clip(-127, 127)).all():
            return self.kernel, np.full(len(flat), scale[0]), constant
        if self.patches is None:
            steps: Floats = np.abs(weights).max(axis=1) / _UNSIGNED_LIMIT
            return np.rint(weights / steps[:, None]).reshape(self.kernel.shape), steps, constant
        inputs = np.divide(self.patches - offset.astype(np.float32), scale, dtype=np.float32)
        whole, steps = rounded(weights, inputs, _UNSIGNED_LIMIT if self.style else SIGNED_LIMIT)
        constant += (weights - whole * steps[:, None]) @ inputs.mean(axis=0, dtype=np.float64)
        return whole.reshape(self.kernel.shape), steps, constant


def doubled(builder: Builder, source: Bytes, *, linear: bool) -> Bytes:
    """Twice the rows and columns, by a convolution, which is faster than Resize is on bytes.

    The outermost cells of a linear doubling are wrong, and the networks trim them.
    """
    count = len(source.coding.unit)
    taps = np.array([[0.75, 0.25], [0.25, 0.75]]) if linear else np.ones((2, 1))
    kernel = np.einsum("ay,bx,oi->aboiyx", taps, taps, np.eye(count))
    kernel = kernel.reshape(4 * count, count, *kernel.shape[-2:])
    plain = Coding(np.ones(count), np.zeros(count))
    convolution = Convolution(
        replace(source, coding=plain), 16 * kernel, np.zeros(1), None, 1, linear
    )
    blocks = convolution.build(builder, Coding(np.full(4 * count, 16.0), np.zeros(4 * count)))
    fine = replace(builder.scattered(builder.bare(blocks)), coding=source.coding)
    return builder.sliced(fine, (1, 1), (-1, -1), (2, 3)) if linear else fine


def rounded(weights: Floats, inputs: Floats, limit: int) -> tuple[Floats, Floats]:
    """Whole numbers within ``limit``, and the step of each row. ``inputs`` has one case a row.

    So that the layer's output changes least, the weights are rounded one input at a time, and
    those still to come make up for the error as far as their inputs are correlated with it (GPTQ,
    Frantar et al. 2023).
    """
    steps = np.maximum(np.abs(weights).max(axis=1), 1e-12) / (limit - 1)
    centred = inputs - inputs.mean(axis=0)
    covariance = (centred.T @ centred).astype(np.float64) / len(inputs)
    order = np.argsort(-covariance.diagonal(), kind="stable")
    damping = 1 / 12 + _DAMPING * covariance.diagonal().mean()  # The inputs are rounded too.
    covariance = covariance[np.ix_(order, order)] + damping * np.eye(len(order))
    carries = np.linalg.cholesky(np.linalg.inv(covariance), upper=True)

    wanted = (weights / steps[:, None]).T[order]
    whole, errors = np.empty_like(wanted), np.empty_like(wanted)
    for index, value in enumerate(wanted):
        value = value - carries[:index, index] @ errors[:index]
        whole[index] = np.rint(value).clip(-limit, limit)
        errors[index] = (value - whole[index]) / carries[index, index]
    return whole[np.argsort(order)].T, steps
