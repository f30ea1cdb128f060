"""Writes a graph of ONNX Runtime's operators on bytes."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import count
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import helper, numpy_helper

from ..models.graphs import CONTRIB
from .calibration import Coding

_Input = str | NDArray[Any] | np.generic


@dataclass(frozen=True)
class Bytes:
    """A tensor of the new graph. Convolutions are fastest with ``channels_last``.

    It may end in ``spare`` channels, which mean nothing.
    """

    name: str
    coding: Coding
    channels_last: bool = True
    spare: int = 0

    @property
    def operand(self) -> list[_Input]:
        return [self.name, *step_and_zero(self.coding)]


def step_and_zero(coding: Coding) -> list[_Input]:
    return [np.float32(coding.step), np.uint8(coding.zero)]


class Builder:
    def __init__(self) -> None:
        self.graph = onnx.GraphProto(name="integers")
        self._numbers = count()

    def add(self, operator: str, *inputs: _Input, **attributes: Any) -> str:
        """Append a node, and return the name of its output. Arrays become constants."""
        output = f"t{next(self._numbers)}"
        domain = CONTRIB if operator.startswith("QLinear") else None
        names = [each if isinstance(each, str) else self._constant(each) for each in inputs]
        self.graph.node.append(
            helper.make_node(operator, names, [output], domain=domain, **attributes)
        )
        return output

    def bytes(self, like: Bytes, operator: str, *inputs: _Input, **attributes: Any) -> Bytes:
        """Append a node whose output has the coding and the layout of ``like``."""
        name = self.add(operator, *inputs, **attributes)
        self.graph.value_info.append(
            helper.make_tensor_value_info(name, onnx.TensorProto.UINT8, [1, None, None, None])
        )
        return replace(like, name=name)

    def laid_out(self, tensor: Bytes, *, channels_last: bool) -> Bytes:
        if tensor.channels_last == channels_last:
            return tensor
        order = (0, 2, 3, 1) if channels_last else (0, 3, 1, 2)
        turned = replace(tensor, channels_last=channels_last)
        return self.bytes(turned, "Transpose", tensor.name, perm=order)

    def sliced(
        self, tensor: Bytes, starts: Sequence[int], ends: Sequence[int], axes: Sequence[int]
    ) -> Bytes:
        """``axes`` count as with the channels first."""
        places = [(0, 3, 1, 2)[axis] for axis in axes] if tensor.channels_last else axes
        bounds = (np.array(each, np.int64) for each in (starts, ends, places))
        return self.bytes(tensor, "Slice", tensor.name, *bounds)

    def bare(self, tensor: Bytes, keep: int = 0) -> Bytes:
        """With only ``keep`` of its spare channels."""
        if tensor.spare == keep:
            return tensor
        return replace(self.sliced(tensor, [0], [keep - tensor.spare], [1]), spare=keep)

    def gathered(self, tensor: Bytes, channels: int, rows: int) -> Bytes:
        """Each block of 2 columns and 1 or 2 ``rows`` as one cell: by row, column and channel."""
        name, shape = tensor.name, [0, 0, -1, 2 * channels]
        if rows == 2:
            name = self.add(
                "Reshape", self.add("Reshape", name, np.array(shape)), np.array([-1, 2, 0, 0])
            )
            name = self.add(
                "Unsqueeze", self.add("Transpose", name, perm=(0, 2, 1, 3)), np.array([0])
            )
            shape = [0, 0, 0, -1]
        return self.bytes(tensor, "Reshape", name, np.array(shape))

    def scattered(self, tensor: Bytes) -> Bytes:
        """Each cell as a block of 2 x 2. It undoes ``gathered``."""
        name = self.add("Reshape", tensor.name, np.array([0, 0, 0, 2, -1]))
        name = self.add("Transpose", name, perm=(0, 1, 3, 2, 4))
        name = self.add("Reshape", name, np.array([1, -1, 1, 0, 0]))
        return self.bytes(
            tensor, "Reshape", name, np.array([0, 0, -1, len(tensor.coding.unit) // 4])
        )

    def quantised(self, floats: str, coding: Coding) -> Bytes:
        shift, factors = self._factors(coding)
        if shift is not None:
            floats = self.add("Sub", floats, shift)
        return self.bytes(Bytes("", coding, False), "QuantizeLinear", floats, *factors, axis=1)

    def floats(self, tensor: Bytes) -> str:
        shift, factors = self._factors(tensor.coding)
        planes = self.bare(self.laid_out(tensor, channels_last=False))
        name = self.add("DequantizeLinear", planes.name, *factors, axis=1)
        return name if shift is None else self.add("Add", name, shift)

    @staticmethod
    def _factors(coding: Coding) -> tuple[NDArray[np.float32] | None, list[_Input]]:
        """Each channel's scale and zero, and the shift, if any, that those cannot express."""
        zeros = np.rint(-coding.offset / coding.scale).clip(0, 255)
        shift = (coding.offset + zeros * coding.scale).astype(np.float32)[:, None, None]
        factors: list[_Input] = [coding.scale.astype(np.float32), zeros.astype(np.uint8)]
        return None if np.allclose(shift, 0, atol=1e-6) else shift, factors

    def _constant(self, value: NDArray[Any] | np.generic) -> str:
        name = f"c{next(self._numbers)}"
        self.graph.initializer.append(numpy_helper.from_array(np.asarray(value), name))
        return name
