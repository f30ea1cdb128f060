"""Walks an exported graph, and puts a node on bytes in the place of each that has one."""

from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import replace
from itertools import accumulate, pairwise
from operator import itemgetter
from typing import Any

import numpy as np
import onnx
from onnx import NodeProto, helper, numpy_helper

from ..models.graphs import CONTRIB
from .builder import Builder, Bytes, step_and_zero
from .calibration import Calibration, Coding, Codings, Floats, Inputs
from .convolution import INPUT_MULTIPLE, Convolution, doubled

_EXACT_WEIGHTS = 2**10


def in_integers(
    model: onnx.ModelProto,
    runs: Iterable[Inputs],
    codings: Mapping[str, Coding],
    *,
    as_bytes: bool = False,
    packed: Collection[str] = (),
) -> onnx.ModelProto:
    """A model with the same inputs and output. ``codings`` are of those that hold grey levels.

    The ``packed`` inputs are then given as their bytes, with the channels last.
    The sums are of integers, so the result is the same for any tiling and on any processor.
    """
    graph = _Rewriter(model, Calibration(model, runs), codings, packed).rewritten(as_bytes=as_bytes)
    opsets = [*model.opset_import, helper.make_opsetid(CONTRIB, 1)]
    return helper.make_model(graph, opset_imports=opsets, ir_version=model.ir_version)


class _Rewriter:
    def __init__(
        self,
        model: onnx.ModelProto,
        calibration: Calibration,
        codings: Mapping[str, Coding],
        packed: Collection[str],
    ) -> None:
        self._graph, self._calibration, self._builder = model.graph, calibration, Builder()
        self._codings = Codings(model.graph, calibration, codings)
        self._constants = {w.name: numpy_helper.to_array(w) for w in model.graph.initializer}
        self._bytes: dict[str, Bytes] = {}
        # A convolution is built when its result is asked for, as a style may yet follow it.
        self._waiting: dict[str, Convolution] = {}
        self._gains: dict[str, tuple[str, str]] = {}
        self._inputs = list(model.graph.input)
        for index, value in enumerate(model.graph.input):
            kind = value.type.tensor_type
            if value.name in packed:
                self._bytes[value.name] = Bytes(value.name, codings[value.name])
                shape = [1, None, None, len(codings[value.name].unit)]
                self._inputs[index] = helper.make_tensor_value_info(
                    value.name, onnx.TensorProto.UINT8, shape
                )
            elif value.name in codings:
                self._bytes[value.name] = self._builder.quantised(value.name, codings[value.name])
            elif kind.elem_type == onnx.TensorProto.UINT8:
                ones = np.ones(kind.shape.dim[1].dim_value)
                self._bytes[value.name] = Bytes(value.name, Coding(ones, 0 * ones), False)

    def rewritten(self, *, as_bytes: bool = False) -> onnx.GraphProto:
        graph, new = self._graph, self._builder.graph
        for node in graph.node:
            if self._is_coded(node.input[0]):
                getattr(self, f"_{node.op_type.lower()}")(node)
            else:
                self._keep(node)
        new.output.extend(graph.output)
        for output in new.output:
            result = self._get(output.name)
            last = result.name if as_bytes else self._builder.floats(result)
            new.node.append(helper.make_node("Identity", [last], [output.name]))
            if as_bytes:
                output.type.tensor_type.elem_type = onnx.TensorProto.UINT8
        read = {name for node in new.node for name in node.input}
        kept = read & self._constants.keys()
        new.initializer.extend(numpy_helper.from_array(self._constants[n], n) for n in sorted(kept))
        new.input.extend(self._inputs)
        return new

    def _is_coded(self, name: str) -> bool:
        return name in self._bytes or name in self._waiting or name in self._gains

    def _get(self, name: str) -> Bytes:
        if name in self._waiting:
            self._bytes[name] = self._waiting.pop(name).build(self._builder, self._codings.of(name))
        return self._bytes[name]

    def _keep(self, node: NodeProto) -> None:
        """Leave a node that works on the codes as it is."""
        if node.op_type == "Gemm":  # On codes that are rounded too, its sums are then exact.
            for name in node.input[1:]:
                whole = np.rint(self._constants[name] * _EXACT_WEIGHTS)
                self._constants[name] = whole / _EXACT_WEIGHTS
        self._builder.graph.node.append(node)

    def _put(self, node: NodeProto, tensor: Bytes) -> None:
        self._bytes[node.output[0]] = tensor

    def _cast(self, node: NodeProto) -> None:
        self._put(node, self._get(node.input[0]))

    _clip = _cast  # The coding of its input has seen to it.

    def _sub(self, node: NodeProto) -> None:
        self._recoded(node, lambda c, value: replace(c, centre=c.centre - value))

    def _div(self, node: NodeProto) -> None:
        self._recoded(node, lambda c, value: c.rearranged(lambda each: each / value))

    def _mul(self, node: NodeProto) -> None:
        if node.input[1] in self._constants:
            self._recoded(node, lambda c, value: c.rearranged(lambda each: each * value))
        else:
            self._gains[node.output[0]] = node.input[0], node.input[1]

    def _recoded(self, node: NodeProto, change: Callable[[Coding, Floats], Coding]) -> None:
        """Arithmetic with a constant changes only what the bytes stand for."""
        tensor, value = self._get(node.input[0]), self._constants[node.input[1]].ravel()
        self._put(node, replace(tensor, coding=change(tensor.coding, value)))

    def _conv(self, node: NodeProto) -> None:
        kernel, *bias = (self._constants[name] for name in node.input[1:])
        self._waiting[node.output[0]] = Convolution(
            self._get(node.input[0]),
            kernel,
            bias[0] if bias else np.zeros(len(kernel)),
            self._calibration.patches(node.output[0]),
            _attributes(node)["strides"][0],
        )

    def _convtranspose(self, node: NodeProto) -> None:
        """Of 2 x 2 with a stride of 2: one convolution gives all four cells of a block."""
        kernel, bias = (self._constants[name] for name in node.input[1:])
        blocks = Convolution(
            self._get(node.input[0]),
            kernel.transpose(2, 3, 1, 0).reshape(-1, len(kernel), 1, 1),
            np.tile(bias, 4),
            self._calibration.patches(node.output[0]),
        )
        coding = self._codings.of(node.output[0])
        made = blocks.build(self._builder, coding.rearranged(lambda each: np.tile(each, 4)))
        self._put(node, replace(self._builder.scattered(self._builder.bare(made)), coding=coding))

    def _add(self, node: NodeProto) -> None:
        if node.input[0] in self._gains:
            styled, gain = self._gains.pop(node.input[0])
            if styled not in self._waiting:
                identity = np.eye(len(self._calibration.mean(styled)))[..., None, None]
                self._waiting[styled] = Convolution(self._get(styled), identity, np.zeros(1), None)
            style = gain, node.input[1]
            self._waiting[node.output[0]] = replace(self._waiting.pop(styled), style=style)
            return
        first, second = map(self._get, node.input)
        if first.spare != second.spare:
            first, second = map(self._builder.bare, (first, second))
        coding = replace(first.coding, centre=first.coding.centre + second.coding.centre)
        if self._codings.is_fixed(node.output[0]):
            coding = self._codings.of(node.output[0])
        else:
            coding = coding.covering(self._calibration.span(node.output[0]))
        inputs = *first.operand, *second.operand, *step_and_zero(coding)
        self._put(node, self._builder.bytes(replace(first, coding=coding), "QLinearAdd", *inputs))

    def _leakyrelu(self, node: NodeProto) -> None:
        tensor, coding = self._get(node.input[0]), self._codings.of(node.output[0])
        inputs, slope = [*tensor.operand, *step_and_zero(coding)], _attributes(node)["alpha"]
        bent = self._builder.bytes(
            replace(tensor, coding=coding), "QLinearLeakyRelu", *inputs, alpha=slope
        )
        self._put(node, bent)

    def _softmax(self, node: NodeProto) -> None:
        tensor = self._get(node.input[0])
        ones = np.ones_like(tensor.coding.unit)
        spare = -len(ones) % INPUT_MULTIPLE  # It holds the lowest score, and so takes no share.
        tensor = self._builder.bare(tensor, keep=spare)
        shares = Bytes("", Coding(ones, 0 * ones, 1 / 128), spare=spare)
        inputs = *tensor.operand, *step_and_zero(shares.coding)
        made = self._builder.bytes(shares, "QLinearSoftmax", *inputs, axis=3, opset=13)
        self._put(node, made)

    def _resize(self, node: NodeProto) -> None:
        tensor, linear = self._get(node.input[0]), _attributes(node)["mode"] == b"linear"
        self._put(node, doubled(self._builder, tensor, linear=linear))

    def _pad(self, node: NodeProto) -> None:
        """The networks pad only by negative amounts, to trim."""
        before, after = self._constants[node.input[1]].reshape(2, 4)[:, 2:]
        self._put(node, self._builder.sliced(self._get(node.input[0]), -before, after, (2, 3)))

    def _split(self, node: NodeProto) -> None:
        tensor, sizes = self._get(node.input[0]), self._constants[node.input[1]]
        for name, (start, end) in zip(
            node.output, pairwise(accumulate(sizes, initial=0)), strict=True
        ):
            coding = tensor.coding.rearranged(itemgetter(slice(start, end)))
            part = self._builder.sliced(tensor, [start], [end], [1])
            self._bytes[name] = replace(part, coding=coding)

    def _depthtospace(self, node: NodeProto) -> None:
        tensor, attributes = self._get(node.input[0]), _attributes(node)
        if (side := attributes["blocksize"]) > 1:
            tensor = self._builder.bare(self._builder.laid_out(tensor, channels_last=False))
            coding = tensor.coding.rearranged(itemgetter(slice(None, None, side**2)))
            like = replace(tensor, coding=coding)
            tensor = self._builder.bytes(like, "DepthToSpace", tensor.name, **attributes)
        self._put(node, tensor)


def _attributes(node: NodeProto) -> dict[str, Any]:
    return {each.name: helper.get_attribute_value(each) for each in node.attribute}
