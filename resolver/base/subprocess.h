#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "resolver/base/paths.h"
#include "resolver/base/variables.h"

namespace dlmend {

// For exec: pointers into `words`, and a null one.
std::vector<char*> AsArgv(Strings& words);

struct Captured {
  std::string text;
  bool succeeded = false;
};

enum class Streams { kOutput, kErrors, kBoth };

// Runs a program, which is named by its path, with no input. Of what is not captured, its output is
// dropped, and its errors stay the user's.
absl::StatusOr<Captured> Capture(Strings command, const Variables& variables, Streams streams);

}  // namespace dlmend
