"""JAX's kernels from XLA, and cuFFT."""

import jax  # type: ignore[import-not-found]
import numpy  # type: ignore[import-not-found]
from outcome import mapped, result

# Small integers are exact in TF32 too, so the product does not depend on what the autotuner picks.
on_cpu = (numpy.arange(64 * 64) % 5).astype("float32").reshape(64, 64)
# Unless it is asked for a GPU, JAX falls back to the CPU.
on_gpu = jax.device_put(on_cpu, jax.devices("gpu")[0])

print("version", jax.__version__)
result("sine", jax.numpy.sin(on_gpu).ravel().tolist(), numpy.sin(on_cpu).ravel().tolist())
result("product", (on_gpu @ on_gpu).ravel().tolist(), (on_cpu @ on_cpu).ravel().tolist())
result("fft", jax.numpy.fft.fft(on_gpu).ravel().tolist(), numpy.fft.fft(on_cpu).ravel().tolist())
mapped()
