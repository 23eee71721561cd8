#include "resolver/pasted/traceback.h"

#include <climits>

#include "resolver/base/strings.h"
#include "resolver/places/python.h"

namespace dlmend {
namespace {

constexpr size_t kMostFrames = 16;
constexpr size_t kLongestSource = 256;
constexpr size_t kMostLinesOfAMessage = 30;  // NumPy's advice comes before its "Original error"

// CPython quotes a frame's file. IPython, pytest and warnings do not.
std::string_view FileOfFrame(std::string_view line) {
  if (line.contains("File \"")) return Before(After(line, "File \""), "\"");
  const size_t site = line.find("-packages/");
  if (site == std::string_view::npos) return "";
  line.remove_prefix(line.find_last_of(" '\"(", site) + 1);
  line = line.substr(0, line.find_first_of(" :'\",)"));
  return line.ends_with(".py") ? line : "";
}

}  // namespace

bool IsExceptionLine(std::string_view line) {
  for (const std::string_view ending : {"Error:", "Error(", "Exception:"}) {
    const size_t at = line.find(ending);
    if (at == std::string_view::npos) continue;
    // A plain "Error:" is anybody's, and Python's own base class stands alone.
    if ((at != 0 && absl::ascii_isalpha(line[at - 1])) || ending == "Exception:") return true;
  }
  return false;
}

void Traceback::Read(std::string_view line, size_t number) {
  const bool is_source = std::exchange(awaits_source_, false);
  const std::string_view file = FileOfFrame(line);
  if (line.contains("Traceback (most recent call last)")) {
    frames_.clear();
    first_line_ = number;
    exception_line_ = 0;
  }
  if (!file.empty() && file.size() < PATH_MAX) {
    if (file.starts_with("<frozen ")) return;
    if (frames_.size() == kMostFrames) frames_.erase(frames_.begin());
    frames_.push_back({std::string(file)});
    if (!SiteOf(file).empty()) installed_file_ = file;
    awaits_source_ = true;
  } else if (IsExceptionLine(line)) {
    if (first_line_ != 0 && exception_line_ == 0) exception_line_ = number;
  } else if (is_source && !frames_.empty()) {
    frames_.back().source = line.substr(0, kLongestSource);
  }
}

bool Traceback::IsInMessage(size_t number) const {
  return exception_line_ != 0 && number - exception_line_ <= kMostLinesOfAMessage;
}

}  // namespace dlmend
