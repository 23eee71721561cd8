"""PyTorch's own kernels, cuBLAS, cuDNN and cuFFT."""

import torch  # type: ignore[import-not-found]
from outcome import mapped, result

# Small integers are exact in TF32 too, and in any order of summing.
matrix = (torch.arange(64 * 64) % 5).float().reshape(64, 64)
OPERATIONS = {
    "sine": torch.sin,
    "product": lambda x: x @ x,
    # Some of cuDNN's algorithms are not exact.
    "convolution": lambda x: torch.conv2d(x.reshape(2, 8, 16, 16), x.flatten()[:576].reshape(8, 8, 3, 3)).round(),
    "fft": torch.fft.fft,
}

print("version", torch.__version__)
for name, operation in OPERATIONS.items():
    result(name, operation(matrix.cuda()).flatten().tolist(), operation(matrix).flatten().tolist())
mapped()
