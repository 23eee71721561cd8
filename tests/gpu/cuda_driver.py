"""The driver's API, for jobs with no framework. As a program, it names the GPU or fails."""

import ctypes
from collections.abc import Sequence
from ctypes import byref, c_float, c_int, c_size_t, c_void_p


def call(library: ctypes.CDLL, function: str, *arguments: object) -> None:
    status = library[function](*arguments)
    if status != 0:
        raise RuntimeError(f"{function} returned {status}")


driver = ctypes.CDLL("libcuda.so.1")
device, context = c_int(), c_void_p()
call(driver, "cuInit", 0)
call(driver, "cuDeviceGet", byref(device), 0)
call(driver, "cuDevicePrimaryCtxRetain", byref(context), device)
call(driver, "cuCtxSetCurrent", context)


def upload(values: Sequence[float]) -> c_void_p:
    pointer, size = c_void_p(), c_size_t(4 * len(values))
    call(driver, "cuMemAlloc_v2", byref(pointer), size)
    call(driver, "cuMemcpyHtoD_v2", pointer, (c_float * len(values))(*values), size)
    return pointer


def download(pointer: c_void_p, count: int) -> Sequence[float]:
    values = (c_float * count)()
    call(driver, "cuCtxSynchronize")
    call(driver, "cuMemcpyDtoH_v2", values, pointer, c_size_t(4 * count))
    return list(values)


if __name__ == "__main__":
    name, version = ctypes.create_string_buffer(256), c_int()
    call(driver, "cuDeviceGetName", name, len(name), device)
    call(driver, "cuDriverGetVersion", byref(version))
    print(f"{name.value.decode()}, with a driver for CUDA {version.value // 1000}.{version.value % 1000 // 10}")
