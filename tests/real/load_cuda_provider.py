"""Has ONNX Runtime load its CUDA provider. With no GPU, using the provider then fails."""

import contextlib
import sys
from pathlib import Path

import onnxruntime
from onnxruntime.datasets import get_example

# Its complaint about the absent GPU holds an uninitialised number, so it is not compared.
with contextlib.redirect_stdout(sys.stderr), contextlib.suppress(RuntimeError):
    onnxruntime.InferenceSession(get_example("sigmoid.onnx"), providers=["CUDAExecutionProvider"])
if "libonnxruntime_providers_cuda.so" not in Path("/proc/self/maps").read_text():
    sys.exit("the provider did not load")
