"""ONNX graphs for a batch of one, of any height and width: traced from torch, tuned and split."""

import logging
import warnings

import numpy as np
import onnx
import torch
from onnx import helper
from onnx.utils import Extractor
from torch import Tensor, nn

from .devices import exportable

CONTRIB = "com.microsoft"

_TAKE_ANY_SIZE = {
    *("Conv", "ConvTranspose", "Gemm", "BatchNormalization", "AveragePool", "ReduceMean", "Resize"),
    *("Add", "Sub", "Mul", "Div", "Pow", "Sqrt", "Clip", "LeakyRelu", "Relu", "Cast", "Identity"),
    *("Softmax", "Pad", "Split", "Concat", "Unsqueeze", "DepthToSpace", "SpaceToDepth", "Constant"),
}
_BLOCK = 16


def onnx_graph(
    network: nn.Module, inputs: dict[str, Tensor], *, reads_sizes: bool = False
) -> onnx.ModelProto:
    """``reads_sizes`` says that the network's code looks at the height or width of a tensor.

    Tracing with symbolic sizes takes several times as long as tracing one size. So a network that
    does not read them is traced on its oblong inputs, whose size is then struck from the graph.
    """
    oblong = all(each.shape[2] != each.shape[3] for each in inputs.values() if each.ndim == 4)
    if oblong and not reads_sizes:
        model = _trace(network, inputs, symbolic=False)
        if all(map(_takes_any_size, model.graph.node)):
            _free_sizes(model.graph)
            return model
    return _trace(network, inputs, symbolic=True)


def tune(model: onnx.ModelProto) -> None:
    """Rewrite a graph so that it keeps its function, and ONNX Runtime runs it faster.

    ONNX Runtime would do the like itself for one fixed chip size, but not for chips of any size.
    """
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


def _trace(network: nn.Module, inputs: dict[str, Tensor], *, symbolic: bool) -> onnx.ModelProto:
    free = dict.fromkeys((2, 3), torch.export.Dim.DYNAMIC)
    shapes = [free if tensor.ndim == 4 else None for tensor in inputs.values()]
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"), exportable():
        program = torch.onnx.export(
            network,
            tuple(inputs.values()),
            input_names=list(inputs),
            output_names=["output"],
            dynamic_shapes=shapes if symbolic else None,
            opset_version=18,
            dynamo=True,
            verbose=False,
        )
    assert program is not None
    model: onnx.ModelProto = program.model_proto
    graph = model.graph
    # The exporter's notes hold stack traces, and with them the paths of the training machine.
    for part in (graph, *graph.node, *graph.input, *graph.output, *graph.value_info):
        part.ClearField("metadata_props")
    return model


def _takes_any_size(node: onnx.NodeProto) -> bool:
    resizes_to_a_size = node.op_type == "Resize" and any(node.input[3:])
    return node.op_type in _TAKE_ANY_SIZE and not resizes_to_a_size


def _free_sizes(graph: onnx.GraphProto) -> None:
    """Name each height and width. ONNX Runtime works in place where the names are the same.

    The traced height and width differ, so they sample the function from the input's size to a
    tensor's at two points. It is a line, and tensors that agree at both agree at every size.
    """
    weights = {weight.name for weight in graph.initializer}
    for value in (*graph.input, *graph.output, *graph.value_info):
        sizes = value.type.tensor_type.shape.dim
        if len(sizes) == 4 and value.name not in weights:
            height, width = sizes[2].dim_value, sizes[3].dim_value
            if height != width:
                sizes[2].dim_param = f"height_{height}x{width}"
                sizes[3].dim_param = f"width_{height}x{width}"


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
