"""A matrix product in cuBLAS, which it opens by the name in its argument."""

import sys
from ctypes import CDLL, byref, c_float, c_void_p

from cuda_driver import call, download, upload
from outcome import mapped, result

N = 32
a, b = [i % 5 for i in range(N * N)], [i % 7 for i in range(N * N)]

cublas, handle, product = CDLL(sys.argv[1]), c_void_p(), upload([0] * N * N)
one, zero = byref(c_float(1)), byref(c_float(0))
call(cublas, "cublasCreate_v2", byref(handle))
call(cublas, "cublasSgemm_v2", handle, 0, 0, N, N, N, one, upload(a), N, upload(b), N, zero, product, N)
by_columns = [sum(a[k * N + row] * b[column * N + k] for k in range(N)) for column in range(N) for row in range(N)]
result("product", download(product, N * N), by_columns)
mapped()
