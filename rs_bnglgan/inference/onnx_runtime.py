"""The CPU runtime: the model's ONNX graphs in ONNX Runtime, with no torch."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import onnxruntime
from numpy.typing import NDArray

from ..errors import ModelError
from ..geo.lattice import Pixels
from ..models.archive import DRAFT_ENCODER, GENERATOR, Model
from .runtimes import Codes


class OnnxRuntime:
    def __init__(self, model: Model, threads: int) -> None:
        self._model = model
        onnxruntime.disable_telemetry_events()  # In case the caller imported it before rsgan.
        self._sessions = {
            name: self._open(model.members[name], threads if name == GENERATOR else 1)
            for name in (GENERATOR, DRAFT_ENCODER)
            if name in model.members
        }

    def generate(self, source: Pixels, codes: Codes, noise: NDArray[np.uint8]) -> Pixels:
        return self._run(GENERATOR, source=source, codes=codes, noise=noise)

    def recover(self, draft: Pixels) -> Codes:
        return self._run(DRAFT_ENCODER, draft=draft)

    def _open(self, graph: bytes, threads: int) -> onnxruntime.InferenceSession:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        if tuple(map(int, onnxruntime.__version__.split(".")[:2])) < (1, 27):
            # The blocked layout of older releases silently drops the sum from a FusedConv.
            level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_EXTENDED
            options.graph_optimization_level = level
        options.log_severity_level = 4
        options.enable_mem_pattern = False  # It would keep a buffer for each shape of chip.
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        # A file is no folder, so no external data can be found in it.
        options.add_session_config_entry(
            "session.model_external_initializers_file_folder_path", __file__
        )
        with self._blaming_the_model():
            return onnxruntime.InferenceSession(
                graph, options, ["CPUExecutionProvider"], enable_fallback=False
            )

    def _run(self, name: str, **inputs: NDArray[Any]) -> NDArray[np.float32]:
        batch = {key: np.ascontiguousarray(value)[None] for key, value in inputs.items()}
        with self._blaming_the_model():
            output: NDArray[np.float32] = self._sessions[name].run(None, batch)[0][0]
        return output

    @contextmanager
    def _blaming_the_model(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:  # ONNX Runtime's errors share no narrower base.
            if "alloc" in str(error):
                raise MemoryError(str(error)) from error
            raise ModelError(f"ONNX Runtime cannot run {self._model.path}: {error}") from error
