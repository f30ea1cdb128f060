"""What a network's tensors hold on typical inputs, and so how bytes should stand for each."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import onnx
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from ..inference.onnx_runtime import open_session
from ..parallel import usable_cores

Floats = NDArray[np.floating[Any]]
Inputs = Mapping[str, NDArray[Any]]

_PATCHES_A_RUN = 300
_COVERED = 0.97
"""The share of the runs whose extremes a range takes in. Clipping the rest buys finer steps."""


class Calibration:
    """Runs ``model`` on each of ``runs``, and watches every tensor of planes."""

    def __init__(self, model: onnx.ModelProto, runs: Iterable[Inputs]) -> None:
        graph, watched = model.graph, onnx.ModelProto()
        computed = {name for node in graph.node for name in node.output}
        watched.CopyFrom(model)
        watched.graph.output.extend(
            value
            for value in graph.value_info
            if value.name in computed and len(value.type.tensor_type.shape.dim) == 4
        )
        session = open_session(watched.SerializeToString(), usable_cores())
        names = [value.name for value in session.get_outputs()]
        kernels = {weight.name: weight.dims[2:] for weight in graph.initializer}
        convolutions = [node for node in graph.node if node.op_type.startswith("Conv")]

        self._summaries: dict[str, list[Floats]] = defaultdict(list)
        self._patches: dict[str, list[Floats]] = defaultdict(list)
        random = np.random.default_rng(0)
        for inputs in runs:
            tensors = {**inputs, **dict(zip(names, session.run(names, inputs), strict=True))}
            for name in names:
                rows = tensors[name][0].reshape(tensors[name].shape[1], -1)
                self._summaries[name].append(np.stack([rows.min(1), rows.mean(1), rows.max(1)]))
            for node in convolutions:
                planes, kernel = tensors[node.input[0]][0], kernels[node.input[1]]
                kernel = kernel if node.op_type == "Conv" else (1, 1)
                windows = sliding_window_view(planes, (len(planes), *kernel))[0]
                places = (random.integers(side, size=_PATCHES_A_RUN) for side in windows.shape[:2])
                self._patches[node.output[0]].append(windows[*places].reshape(_PATCHES_A_RUN, -1))

    def mean(self, tensor: str) -> Floats:
        return np.asarray(np.array(self._summaries[tensor], np.float64)[:, 1].mean(axis=0))

    def span(self, tensor: str) -> Floats:
        """Two rows: the least and the greatest value of each channel."""
        lows, _, highs = np.array(self._summaries[tensor], np.float64).swapaxes(0, 1)
        return np.stack([np.quantile(lows, 1 - _COVERED, 0), np.quantile(highs, _COVERED, 0)])

    def patches(self, convolved: str) -> Floats:
        """A sample of what the convolution with this output reads, one window a row."""
        return np.concatenate(self._patches[convolved])


@dataclass(frozen=True)
class Coding:
    """In channel c, the byte q stands for ``centre[c] + unit[c] * step * (q - zero)``.

    ONNX Runtime knows only ``step`` and ``zero``. The rest is folded into the convolutions on both
    sides, so that every channel has the whole range of a byte.
    """

    unit: Floats
    centre: Floats
    step: float = 1
    zero: int = 0

    @property
    def scale(self) -> Floats:
        return self.unit * self.step

    @property
    def offset(self) -> Floats:
        """What the byte 0 stands for."""
        return self.centre - self.scale * self.zero

    def rearranged(self, change: Callable[[Floats], Floats]) -> Self:
        return replace(self, unit=change(self.unit), centre=change(self.centre))

    def covering(self, span: Floats) -> Self:
        """With the finest step that takes in the least and greatest value of each channel."""
        units: Any = (span - self.centre) / self.unit
        low, high = min(units.min(), 0), max(units.max(), 1e-6)
        step = float(high - low) / 255
        return replace(self, step=step, zero=round(-low / step))


class Codings:
    """Chooses them. ``fixed`` are given, such as the grey levels of an output."""

    def __init__(
        self, graph: onnx.GraphProto, calibration: Calibration, fixed: Mapping[str, Coding]
    ) -> None:
        self._calibration, self._fixed = calibration, dict(fixed)
        constants = {
            weight.name: onnx.numpy_helper.to_array(weight) for weight in graph.initializer
        }
        # Tensors with no convolution between them must share their units.
        self._kin: dict[str, list[str]] = {}
        self._bent: set[str] = set()
        styled = {node.output[0] for node in graph.node if node.op_type == "Mul"}
        for node in graph.node:
            sources = [name for name in node.input if name and name not in constants]
            linked = node.op_type in ("LeakyRelu", "Add", "Resize", "Pad")
            family = [*node.output]
            if linked and styled.isdisjoint(sources):
                family += [each for name in sources for each in self._kin.get(name, [name])]
            self._kin |= dict.fromkeys(family, family)
            if node.op_type == "LeakyRelu":
                self._bent.add(node.output[0])
        for node in reversed(graph.node):
            self._fixed |= self._demands(node, [constants.get(name) for name in node.input[1:]])

    def of(self, tensor: str) -> Coding:
        if tensor in self._fixed:
            return self._fixed[tensor]
        calibration, family = self._calibration, self._kin[tensor]
        # An activation bends at 0, which must then be the same byte in every channel.
        share = float(self._bent.isdisjoint(family))
        reaches = [abs(calibration.span(name) - share * calibration.mean(name)) for name in family]
        unit = np.maximum(np.max(reaches, axis=(0, 1)), 1e-6)
        return Coding(unit, share * calibration.mean(tensor)).covering(calibration.span(tensor))

    def is_fixed(self, tensor: str) -> bool:
        return tensor in self._fixed

    def _demands(self, node: onnx.NodeProto, values: Sequence[Any]) -> dict[str, Coding]:
        """The codings that a node needs of its inputs. ``values`` are those after the first."""
        source, known = node.input[0], self._fixed.get(node.output[0])
        if node.op_type in ("Softmax", "Clip"):
            span = self._calibration.span(source)
            plain = Coding(np.ones(span.shape[1]), np.zeros(span.shape[1]))
            # Bytes saturate, which is all the clipping that it takes.
            return {source: plain.covering(np.array(values)[:, None] if values else span)}
        match node.op_type:
            case "Pad" if known:
                return {source: known}
            case "DepthToSpace" if known:
                return {source: known.rearranged(lambda each: each.repeat(4))}
            case "Mul" if known:
                return {source: known.rearranged(lambda each: each / values[0].ravel())}
            case "Sub" if known:
                return {source: replace(known, centre=known.centre + values[0].ravel())}
            case "Add" if known:
                return {source: known, node.input[1]: replace(known, zero=128)}
        return {}
