"""A kernel in PTX, for which the driver has to load its own compiler."""

from ctypes import addressof, byref, c_void_p

from cuda_driver import call, download, driver, upload
from outcome import mapped, result

PTX = b"""
.version 6.0
.target sm_50
.address_size 64
.visible .entry square(.param .u64 values) {
  .reg .u32 thread;
  .reg .u64 base, offset, place;
  .reg .f32 value;
  ld.param.u64 base, [values];
  mov.u32 thread, %tid.x;
  mul.wide.u32 offset, thread, 4;
  add.u64 place, base, offset;
  ld.f32 value, [place];
  mul.f32 value, value, value;
  st.f32 [place], value;
  ret;
}
"""
N = 64

module, kernel, values = c_void_p(), c_void_p(), upload(range(N))
call(driver, "cuModuleLoadData", byref(module), PTX)
call(driver, "cuModuleGetFunction", byref(kernel), module, b"square")
call(driver, "cuLaunchKernel", kernel, 1, 1, 1, N, 1, 1, 0, None, (c_void_p * 1)(addressof(values)), None)
result("square", download(values, N), [i * i for i in range(N)])
mapped()
