// Finds the JSON objects in a stream of text.
//
// A log is written as one object to a line, but arrives as an array, pretty-printed, or amid a
// job's other output. And a process that is killed leaves half a record, with the next process's
// right behind it. So the parser is tried at each brace, and what it refuses is skipped up to the
// end of the line, or to the beginning of the next record.
#pragma once

#include <functional>
#include <nlohmann/json_fwd.hpp>
#include <string>
#include <string_view>

namespace dlmend {

class JsonSplitter {
 public:
  static constexpr size_t kLongestObject = size_t{8} << 20;

  // `object` is null for text that is none. `line` is where it begins, from 1.
  using Take =
      std::function<void(const nlohmann::json* object, std::string_view text, size_t line)>;
  explicit JsonSplitter(Take take) : take_(std::move(take)) {}

  // UTF-8 with LF, in pieces of any size. `is_last` for the last.
  void Feed(std::string_view text, bool is_last = false);

 private:
  // How much of `text` it has taken; 0 if it must see more.
  size_t TakeOne(std::string_view text, bool may_wait);

  Take take_;
  std::string pending_;
  size_t line_ = 1;
};

}  // namespace dlmend
