"""A torch network as an ONNX graph for a batch of one, of any height and width."""

import logging
import warnings

import onnx
import torch
from torch import Tensor, nn

from .float32 import exportable

_TAKE_ANY_SIZE = {
    *("Conv", "ConvTranspose", "Gemm", "BatchNormalization", "AveragePool", "ReduceMean", "Resize"),
    *("Add", "Sub", "Mul", "Div", "Pow", "Sqrt", "Clip", "LeakyRelu", "Relu", "Cast", "Identity"),
    *("Softmax", "Pad", "Split", "Concat", "Unsqueeze", "DepthToSpace", "SpaceToDepth", "Constant"),
}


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
