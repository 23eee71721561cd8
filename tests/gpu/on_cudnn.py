"""A sum of tensors in cuDNN, which it opens by the name in its argument. cuDNN then opens its own parts."""

import sys
from ctypes import CDLL, byref, c_float, c_void_p

from cuda_driver import call, download, upload
from outcome import mapped, result

NCHW = FLOAT = 0
N = 4 * 8 * 8

cudnn, handle, shape, total = CDLL(sys.argv[1]), c_void_p(), c_void_p(), upload([1] * N)
call(cudnn, "cudnnCreate", byref(handle))
call(cudnn, "cudnnCreateTensorDescriptor", byref(shape))
call(cudnn, "cudnnSetTensor4dDescriptor", shape, NCHW, FLOAT, 1, 4, 8, 8)
call(cudnn, "cudnnAddTensor", handle, byref(c_float(2)), shape, upload(range(N)), byref(c_float(3)), shape, total)
result("sum", download(total, N), [2 * i + 3 for i in range(N)])
mapped()
