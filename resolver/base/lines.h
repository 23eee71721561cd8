#pragma once

#include <string>
#include <string_view>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"

namespace dlmend {

struct Line {
  std::string_view text;
  size_t number = 0;  // from 1
};

// Reads a file of any size, or standard input for "-", decoded as text, until `take` returns false.
absl::Status ForEachPiece(const std::string& path, absl::FunctionRef<bool(std::string_view)> take);

// The same by lines, in bounded memory. A line longer than `longest` comes in overlapping pieces
// with the same number.
absl::Status ForEachLine(const std::string& path, size_t longest,
                         absl::FunctionRef<void(const Line&)> take);

}  // namespace dlmend
