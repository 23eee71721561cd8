#include "resolver/summary/splitter.h"

#include <algorithm>
#include <nlohmann/json.hpp>
#include <spanstream>

namespace dlmend {

size_t JsonSplitter::TakeOne(std::string_view text, bool may_wait) {
  const bool may_be_object = text.front() == '{';
  if (may_be_object) {
    std::ispanstream stream(text);
    const auto get_offset = [&] -> size_t {
      return stream.rdbuf()->pubseekoff(0, std::ios::cur, std::ios::in);
    };
    nlohmann::json object;
    try {
      stream >> object;
      take_(&object, text.substr(0, get_offset()), line_);
      return get_offset();
    } catch (const nlohmann::json::exception&) {
      if (may_wait && get_offset() == text.size()) return 0;
    }
  }
  const size_t line_end = text.find('\n');
  const size_t next = text.substr(0, line_end).find(may_be_object ? R"({"schema")" : "{", 1);
  if (may_wait && std::min(next, line_end) == std::string_view::npos) return 0;
  const size_t size = std::min({next, line_end, text.size() - 1}) + (next < line_end ? 0 : 1);
  take_(nullptr, text.substr(0, size), line_);
  return size;
}

void JsonSplitter::Feed(std::string_view text, bool is_last) {
  std::string_view rest = pending_ += text;
  while (!rest.empty()) {
    const size_t size = TakeOne(rest, !is_last && rest.size() <= kLongestObject);
    if (size == 0) break;
    line_ += static_cast<size_t>(std::ranges::count(rest.substr(0, size), '\n'));
    rest.remove_prefix(size);
  }
  pending_.erase(0, pending_.size() - rest.size());
}

}  // namespace dlmend
