"""The CPU runtime: the model's ONNX graphs in ONNX Runtime, with no torch."""

import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import cache, cached_property
from typing import Any

import numpy as np
import onnxruntime
from numpy.typing import NDArray

from ..errors import ModelError, needs_extra
from ..geo.lattice import Pixels
from ..models import archive
from ..models.archive import DRAFT_ENCODER, TARGET_ENCODER, Model
from ..parallel import usable_cores
from .codes import Codes, Decode

_Tensors = Mapping[str, NDArray[Any]]

# Free space joins up only within a region, and pages that are never touched cost nothing.
_FIRST_REGION = 512 << 20
_POOL_BYTES = (2 + usable_cores()) << 30
"""Several times what the usual chips take. It stops a graph that asks for all the memory."""
_POOLED_PIXELS = 2048**2
"""A larger chip was asked for by name, so it may take what it needs."""
_STAGES = {
    "float32": (archive.GENERATOR, archive.ENCODER, archive.DECODER),
    "int8": (archive.INTEGER_ENCODER, archive.INTEGER_DECODER),
}
_CODE_STEPS = np.float32(64)  # Six decimals, as in an output's tags, hold these exactly.


def open_session(
    graph: bytes, threads: int, *, pooled: bool = True
) -> onnxruntime.InferenceSession:
    """A session on the CPU for chips of any shape, which reads no file and opens no connection."""
    onnxruntime.disable_telemetry_events()  # In case the caller imported it before rsgan.
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = 4
    options.enable_mem_pattern = False  # It would keep a buffer for each shape of chip.
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    _register_arena()
    options.add_session_config_entry("session.use_env_allocators", str(int(pooled)))
    options.add_session_config_entry(  # Folding allocates outside the pool.
        "optimization.constant_folding_max_output_size_in_bytes", str(16 << 20)
    )
    # A file is no folder, so no external data can be found in it.
    options.add_session_config_entry(
        "session.model_external_initializers_file_folder_path", __file__
    )
    return onnxruntime.InferenceSession(
        graph, options, ["CPUExecutionProvider"], enable_fallback=False
    )


@cache
def _register_arena() -> None:
    """One pool of memory for all sessions. With one each, the encoder's would mostly lie idle."""
    kind, place = onnxruntime.OrtAllocatorType.ORT_ARENA_ALLOCATOR, onnxruntime.OrtMemType.DEFAULT
    with suppress(Exception):  # The caller has registered one already.
        memory = onnxruntime.OrtMemoryInfo("Cpu", kind, 0, place)
        sizes = {"initial_chunk_size_bytes": _FIRST_REGION, "max_mem": _POOL_BYTES}
        onnxruntime.create_and_register_allocator(memory, onnxruntime.OrtArenaCfg(sizes))


class OnnxRuntime:
    def __init__(self, model: Model, threads: int, precision: str = "float32") -> None:
        self._model, self._threads, self._integers = model, threads, precision == "int8"
        self._stages = [name for name in _STAGES[precision] if name in model.members]
        self._sessions: dict[tuple[str, bool], onnxruntime.InferenceSession] = {}
        self._lock = threading.Lock()

    def encode(self, source: Pixels) -> Decode:
        *encoder, rest = self._stages
        pooled = source[0].size <= _POOLED_PIXELS
        if source.dtype == np.uint8 and self._integers:  # Kinds, each pixel's planes together.
            source = source.transpose(1, 2, 0)
        elif source.dtype == np.uint8:
            source = self._model.card.generator_input.standardise(np.ascontiguousarray(source))
        features = _batch(source=source)
        if encoder:
            features = self._run(encoder[0], features, pooled=pooled)
        return lambda codes, noise: self._one(
            rest, {**features, **_batch(codes=codes, noise=noise)}, pooled=pooled
        )

    def recover(self, draft: Pixels) -> Codes:
        return self._one(DRAFT_ENCODER, _batch(draft=draft))

    def rounded(self, codes: Codes) -> Codes:
        """In integers, the least change of a code changes the grain of every pixel."""
        return np.rint(codes * _CODE_STEPS) / _CODE_STEPS if self._integers else codes

    def infer(self, target: Pixels) -> Codes:
        """E_t: the most likely z_t of a real target."""
        if TARGET_ENCODER not in self._model.members:
            return self._infer_in_torch(target)
        return self._one(TARGET_ENCODER, _batch(target=target))

    @cached_property
    def _infer_in_torch(self) -> Callable[[Pixels], Codes]:
        with needs_extra(f"--style with a model in format 1, such as {self._model.path.name},"):
            from .torch_runtime import TorchRuntime
        return TorchRuntime(self._model, "cpu").infer

    def _session(self, name: str, *, pooled: bool) -> onnxruntime.InferenceSession:
        with self._lock:
            if (name, pooled) not in self._sessions:
                threads = self._threads if name in self._stages else 1
                graph = self._model.members[name]
                self._sessions[name, pooled] = open_session(graph, threads, pooled=pooled)
            return self._sessions[name, pooled]

    def _run(self, name: str, inputs: _Tensors, *, pooled: bool) -> _Tensors:
        with self._blaming_the_model():
            session = self._session(name, pooled=pooled)
            names = [output.name for output in session.get_outputs()]
            return dict(zip(names, session.run(names, inputs), strict=True))

    def _one(self, name: str, inputs: _Tensors, *, pooled: bool = True) -> NDArray[np.float32]:
        """The first output, for the only item of the batch."""
        output, *_ = self._run(name, inputs, pooled=pooled).values()
        return np.asarray(output[0])

    @contextmanager
    def _blaming_the_model(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:  # ONNX Runtime's errors share no narrower base.
            if "Available memory of" in str(error):
                raise ModelError(
                    f"{self._model.path} asks for over {_POOL_BYTES >> 30} GB of memory, and was "
                    "stopped. If it is a very wide model and not a damaged one, give a smaller "
                    "--chip."
                ) from error
            if "alloc" in str(error):
                raise MemoryError(str(error)) from error
            raise ModelError(f"ONNX Runtime cannot run {self._model.path}: {error}") from error


def _batch(**inputs: NDArray[Any]) -> _Tensors:
    return {name: np.ascontiguousarray(value)[None] for name, value in inputs.items()}
