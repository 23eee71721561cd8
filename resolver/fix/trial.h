// How `dlmend fix` sees whether there is anything left to do.
#pragma once

#include <memory>

#include "resolver/remedies/remedy.h"
#include "resolver/serve/output_end.h"

namespace dlmend {

struct Outcome {
  struct Suspect {
    std::shared_ptr<Machine> machine;  // as the process that failed saw it
    Failure failure;
    bool is_out_of_reach = false;  // below a parent that has no shim
  };
  bool passes = false;
  bool has_python_code = false;   // that was not run
  std::string why_not_again;      // empty if it may run again
  std::string hints;              // from its output alone, so nothing is done about them
  std::vector<Suspect> suspects;  // likeliest first

  // Of a job.
  int wait_status = 0;
  int crash_signal = 0;
  std::string interruption;  // why the run says nothing about libraries: such as a signal
  OutputEnd output;
  off_t nested_rollback_count = 0;  // by a `dlmend fix` inside it
};

class Trial {
 public:
  Trial() = default;
  Trial(const Trial&) = delete;
  Trial& operator=(const Trial&) = delete;
  virtual ~Trial() = default;

  virtual Outcome Run() = 0;
  // Whether the load that `suspect` is about succeeded in the latest run.
  virtual bool HasLoaded(const Outcome::Suspect& suspect) const = 0;
  // Why Run must not be called again; empty if it may be.
  virtual std::string FindRerunObstacle() { return ""; }
};

// `command` ends with a null pointer. Its standard output goes on to `output`.
std::unique_ptr<Trial> TrialOfJob(char** command, int output);
// Each is the request for a file or a name, or else a directory.
using Target = std::variant<Request, std::string>;
std::unique_ptr<Trial> TrialOfFiles(std::vector<Target> targets);

}  // namespace dlmend
