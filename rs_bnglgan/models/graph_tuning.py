"""Rewrites of an exported ONNX graph that keep its function and help ONNX Runtime run it.

ONNX Runtime would do the like itself for one fixed chip size, but not for chips of any size.
"""

import numpy as np
import onnx
from onnx import helper
from onnx.utils import Extractor

CONTRIB = "com.microsoft"
_BLOCK = 16


def tune(model: onnx.ModelProto) -> None:
    _convolve_before_resizing(model.graph)
    _add_inside_convolutions(model.graph)
    model.opset_import.append(helper.make_opsetid(CONTRIB, 1))


def split(model: onnx.ModelProto, shared: str) -> tuple[onnx.ModelProto, onnx.ModelProto]:
    """What follows from the input ``shared`` alone, and the rest, which takes its outputs."""
    graph = model.graph
    others = [value.name for value in graph.input if value.name != shared]
    early, late, handed = {shared}, set(others), list[str]()
    for node in graph.node:
        if late.intersection(node.input):
            late.update(filter(None, node.output))
            handed += [name for name in node.input if name in early and name not in handed]
        elif early.intersection(node.input):
            early.update(filter(None, node.output))
    cutter, outputs = Extractor(model), [value.name for value in graph.output]
    return cutter.extract_model([shared], handed), cutter.extract_model(handed + others, outputs)


def _convolve_before_resizing(graph: onnx.GraphProto) -> None:
    """Put a convolution that changes nothing before each Resize.

    ONNX Runtime keeps features in its fast, blocked layout only downstream of a convolution. This
    one brings them back into it while they are still small.
    """
    shapes = {value.name: value.type.tensor_type.shape for value in graph.value_info}
    for index, node in reversed(list(enumerate(graph.node))):
        if node.op_type == "Resize":
            features, name = node.input[0], f"{node.name}_blocked"
            channels = shapes[features].dim[1].dim_value
            ones = onnx.numpy_helper.from_array(np.ones((channels, 1, 1, 1), "f4"), f"{name}_ones")
            graph.initializer.append(ones)
            node.input[0] = name
            graph.node.insert(
                index, helper.make_node("Conv", [features, ones.name], [name], group=channels)
            )


def _add_inside_convolutions(graph: onnx.GraphProto) -> None:
    """Turn ``features + Conv(x)`` into one node that adds in place, which halves the memory.

    Every such sum in the generator is of equal shapes, and is its convolution's only reader.
    ``inference.onnx_runtime`` guards against the releases that get this node wrong.
    """
    inputs = {weight.name: weight.dims[1] for weight in graph.initializer if len(weight.dims) == 4}
    convolutions = {
        node.output[0]: node
        for node in graph.node
        # With fewer channels than a block, the fused node would leave the blocked layout.
        if node.op_type == "Conv" and inputs.get(node.input[1], 0) >= _BLOCK
    }
    for node in list(graph.node):
        if node.op_type == "Add" and (
            name := next((i for i in node.input[::-1] if i in convolutions), None)
        ):
            convolution = convolutions[name]
            (features,) = set(node.input) - {name}
            node.op_type, node.domain = "FusedConv", CONTRIB
            node.input[:] = [*[*convolution.input, ""][:3], features]
            node.attribute.extend(convolution.attribute)
            graph.node.remove(convolution)
