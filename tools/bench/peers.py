"""OpenVINO and ONNX Runtime behind one interface, and the ONNX files that they run.

A session holds one thread and one batch of images. `run()` classifies them, and `logits()` gives
the last answer.
"""
import ctypes
import sys
from pathlib import Path
from typing import Any, Protocol

import numpy as np
import onnx
import onnxruntime
import torch
from numpy.typing import NDArray
from onnxruntime import quantization

Array = NDArray[np.float32]


class Session(Protocol):
    def run(self) -> None: ...
    def logits(self) -> Array: ...


def fold_colours(network: Any) -> None:
    """Sums the stem over its identical input channels, as bearingd does."""
    stem = next(part for part in network.modules() if isinstance(part, torch.nn.Conv2d))
    stem.weight = torch.nn.Parameter(stem.weight.sum(1, keepdim=True))
    stem.in_channels = 1


class Calibration:
    def __init__(self, images: Array):
        self.feeds = iter([{"field": images}])

    def get_next(self) -> dict[str, Array] | None:
        return next(self.feeds, None)


def export(network: Any, images: Array, folder: Path) -> dict[str, Path]:
    """The network in float32, and with its convolutions in int8, with and without the stem."""
    files = {name: folder / f"{name}-{len(images)}.onnx"
             for name in ("float", "int8", "int8 after the stem")}
    torch.onnx.export(network, (torch.from_numpy(images),), files["float"], input_names=["field"],
                      output_names=["logits"], opset_version=17, dynamo=False)
    convolutions = [node.name for node in onnx.load(files["float"]).graph.node
                    if node.op_type == "Conv" and "eca" not in node.name]
    for name, nodes in (("int8", convolutions), ("int8 after the stem", convolutions[1:])):
        for outputs in (True, False):
            # OpenVINO is quicker with float outputs; ONNX Runtime needs them quantised to use int8.
            label = name + (", outputs too" if outputs else "")
            files[label] = folder / f"{label}-{len(images)}.onnx"
            quantization.quantize_static(
                files["float"], files[label], Calibration(images), per_channel=True,
                activation_type=quantization.QuantType.QUInt8, op_types_to_quantize=["Conv"],
                nodes_to_quantize=nodes,
                extra_options={"OpTypesToExcludeOutputQuantization": [] if outputs else ["Conv"]})
    return files


class OnnxRuntime:
    def __init__(self, file: Path, images: Array):
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        options.log_severity_level = 3
        self.session = onnxruntime.InferenceSession(file, options, ["CPUExecutionProvider"])
        self.binding = self.session.io_binding()
        self.binding.bind_cpu_input("field", images)
        self.binding.bind_output("logits")

    def run(self) -> None:
        self.session.run_with_iobinding(self.binding)

    def logits(self) -> Array:
        return np.ravel(self.binding.copy_outputs_to_cpu()[0])


class OpenVino:
    """Through the C library, as conda-forge has no Python package for it."""

    def __init__(self, file: Path, images: Array, hint: str):
        self.library = ctypes.CDLL(str(min(Path(sys.prefix, "lib").glob("libopenvino_c.so*"))))
        self.handles: list[tuple[str, ctypes.c_void_p]] = []
        core = self.make("core", "ov_core_create")
        compiled = ctypes.c_void_p()
        settings = [b"INFERENCE_NUM_THREADS", b"1", b"NUM_STREAMS", b"1", b"ENABLE_CPU_PINNING",
                    b"NO", b"INFERENCE_PRECISION_HINT", hint.encode()]
        self.call("ov_core_compile_model_from_file", core, bytes(file), b"CPU",
                  ctypes.c_size_t(len(settings)), ctypes.byref(compiled), *settings)
        self.handles.append(("compiled_model", compiled))
        self.request = self.make("infer_request", "ov_compiled_model_create_infer_request",
                                 compiled)
        self.tensor("input")[:] = images.ravel()

    def __del__(self) -> None:
        for kind, handle in reversed(self.handles):
            getattr(self.library, f"ov_{kind}_free")(handle)

    def call(self, function: str, *arguments: Any) -> None:
        if status := getattr(self.library, function)(*arguments):
            raise RuntimeError(f"{function} failed with status {status}")

    def make(self, kind: str, function: str, *arguments: Any) -> ctypes.c_void_p:
        handle = ctypes.c_void_p()
        self.call(function, *arguments, ctypes.byref(handle))
        self.handles.append((kind, handle))
        return handle

    def tensor(self, side: str) -> Array:
        tensor = self.make("tensor", f"ov_infer_request_get_{side}_tensor", self.request)
        size, data = ctypes.c_size_t(), ctypes.POINTER(ctypes.c_float)()
        self.call("ov_tensor_get_size", tensor, ctypes.byref(size))
        self.call("ov_tensor_data", tensor, ctypes.byref(data))
        return np.ctypeslib.as_array(data, (size.value,))

    def run(self) -> None:
        self.call("ov_infer_request_infer", self.request)

    def logits(self) -> Array:
        return self.tensor("output").copy()
