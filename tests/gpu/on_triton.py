"""A Triton kernel. Triton also compiles C modules for it, and links them against the driver."""

import torch  # type: ignore[import-not-found]
import triton  # type: ignore[import-not-found]
import triton.language as tl  # type: ignore[import-not-found]
from outcome import mapped, result


@triton.jit  # type: ignore[untyped-decorator]
def square(values: tl.tensor, block: tl.constexpr) -> None:
    places = values + tl.program_id(0) * block + tl.arange(0, block)
    loaded = tl.load(places)
    tl.store(places, loaded * loaded)


print("version", triton.__version__)
values = torch.arange(128).float().cuda()
square[(2,)](values, block=64)
result("square", values.tolist(), [i * i for i in range(128)])
mapped()
