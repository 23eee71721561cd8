#pragma once

#include <cstdint>
#include <cstdlib>
#include <string_view>

// Each target defines this.
void Fuzz(std::string_view bytes);

inline void Require(bool holds) {
  if (!holds) std::abort();
}
