// Which of a job's failed loads may have ended it. A process asks this as it exits with a failure,
// and a job's parent once the job has failed.
#pragma once

#include <memory>

#include "resolver/serve/output_end.h"
#include "resolver/serve/request.h"

namespace dlmend {

struct Heard {
  std::shared_ptr<Machine> machine;  // as that process saw it
  ShimRequest asked;
  Diagnosis diagnosis;
  enum Likelihood {
    kPossible,  // the program went on, and may well have done without
    kLikely,    // nothing says whether it did
    kCause,
  } likelihood = kPossible;
  bool was_told = false;  // at once, or by its own process as that exited
  bool is_below_static_parent = false;
  size_t position = 0;  // in the journal
};

using MachineFor = std::function<std::shared_ptr<Machine>(const ShimRequest&)>;

// The failures that would still fail, likeliest first. `mappings` are those of the process `pid`.
struct Ending {
  OutputEnd output;
  int pid = 0;
  std::string mappings;
  bool may_lack_a_function = false;  // its status is that of ld.so's "symbol lookup error"
};
std::vector<Heard> Hear(std::vector<ShimRequest> journal, const Ending& ending,
                        const MachineFor& machine_for);

// Adds the records of those that are worth a word, as fields of a reply.
void PutEndingRecords(const std::vector<Heard>& heard, std::string& reply);

}  // namespace dlmend
