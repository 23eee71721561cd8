// How `dlmend fix` runs the machine's package managers.
#pragma once

#include "absl/status/statusor.h"
#include "resolver/managers/manager.h"

namespace dlmend {

struct ToolOptions {
  std::vector<EnvEdit> variables;
  std::string input = "/dev/null";
  std::string output;  // a file; by default our standard error, where it shows progress
  // For one that writes only to the store. A manager that is killed halfway does more harm.
  bool ends_with_us = false;
  int warning_status = 0;  // an exit status that is not a failure
};

inline constexpr unsigned kDefaultToolSeconds = 3600;
void LimitToolsTo(unsigned seconds);

// With no shell. One that overruns the limit is told to end, and then killed.
absl::Status RunTool(const Strings& arguments, const ToolOptions& options = {});
absl::Status RunTools(const Command& command, const ToolOptions& options = {});
absl::StatusOr<std::string> OutputOf(const Strings& arguments, ToolOptions options = {});

// Whether we were told to stop.
bool WasInterrupted();

// A file with no name. It lasts as long as the object, and tools can open it too.
class ScratchFile {
 public:
  explicit ScratchFile(std::string_view text = "");
  ScratchFile(const ScratchFile&) = delete;
  ScratchFile& operator=(const ScratchFile&) = delete;
  ~ScratchFile();
  std::string path() const;

 private:
  int fd_;
};

// "dlmend: " before each line, on standard error.
void Say(std::string_view text);

}  // namespace dlmend
