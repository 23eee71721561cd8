"""CuPy's kernels from NVRTC, cuBLAS and cuFFT."""

import cupy  # type: ignore[import-not-found]
import numpy  # type: ignore[import-not-found]
from outcome import mapped, result

on_cpu = (numpy.arange(64 * 64) % 5).astype("float32").reshape(64, 64)
on_gpu = cupy.asarray(on_cpu)

print("version", cupy.__version__)
result("sine", cupy.sin(on_gpu).ravel().tolist(), numpy.sin(on_cpu).ravel().tolist())
result("product", (on_gpu @ on_gpu).ravel().tolist(), (on_cpu @ on_cpu).ravel().tolist())
result("fft", cupy.fft.fft(on_gpu).ravel().tolist(), numpy.fft.fft(on_cpu).ravel().tolist())
mapped()
