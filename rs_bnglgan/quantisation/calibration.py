"""What a network's tensors hold on typical inputs."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import Any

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
