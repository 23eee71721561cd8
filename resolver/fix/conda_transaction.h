#pragma once

#include <cstdint>

#include "resolver/base/paths.h"

namespace dlmend {

struct CondaTransaction {
  Strings linked;    // NAME VERSION CHECKSUM
  Strings unlinked;  // names
  uint64_t bytes = 0;
};

// The output of `--dry-run --json`, from conda or either mamba.
CondaTransaction ParseCondaTransaction(std::string_view output);

}  // namespace dlmend
