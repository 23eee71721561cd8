#pragma once

#include <elf.h>

#include <cstdint>
#include <string_view>

#include "resolver/base/strings.h"

namespace dlmend {

#if defined(__x86_64__)
inline constexpr uint16_t kHostMachine = EM_X86_64;
inline constexpr std::string_view kHostArch = "x86_64";
#else
inline constexpr uint16_t kHostMachine = EM_AARCH64;
inline constexpr std::string_view kHostArch = "aarch64";
#endif

inline std::string WithArch(std::string_view pattern) {
  return pattern.contains("{arch}") ? Replace(pattern, "{arch}", kHostArch) : std::string(pattern);
}

}  // namespace dlmend
