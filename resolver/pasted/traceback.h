#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace dlmend {

// Follows Python's tracebacks through a log.
class Traceback {
 public:
  struct Frame {
    std::string file;
    std::string source;  // empty if the log does not show it
  };

  // A line that has none of these words tells it nothing, unless it `awaits_source`.
  static constexpr std::string_view kWords[] = {"Traceback", "File", "-packages/",
                                                "Error:", "Exception:"};
  bool awaits_source() const { return awaits_source_; }
  void Read(std::string_view line, size_t number);

  // Of the latest traceback, the innermost last.
  const std::vector<Frame>& frames() const { return frames_; }
  // The latest file of an installed package, which shows the environment.
  const std::string& installed_file() const { return installed_file_; }
  // Whether a line may belong to the message of the exception that ended it.
  bool IsInMessage(size_t number) const;

 private:
  std::vector<Frame> frames_;
  std::string installed_file_;
  bool awaits_source_ = false;
  size_t first_line_ = 0;
  size_t exception_line_ = 0;
};

// Whether the line reports an exception, as in "OSError: …" and "java.lang.UnsatisfiedLinkError:
// …".
bool IsExceptionLine(std::string_view line);

}  // namespace dlmend
