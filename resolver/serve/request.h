// What the shim asks.
#pragma once

#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "resolver/plan/planner.h"
#include "resolver/render/job_log.h"
#include "resolver/serve/output_end.h"

namespace dlmend {

struct ShimRequest {
  Request request;
  Process process;
  Writer writer;
  bool is_run = false;
  bool is_lookup = false;
  bool is_forked = false;
  bool is_before_call = false;

  // As the process exits with a failure.
  bool is_exiting = false;
  std::string journal;  // its own failures and its workers'
  std::string mappings;

  // In a journal.
  bool is_overtaken = false;
  OutputPosition output_position;  // at the failure
  std::optional<int> exited;       // in place of a failure
};

// Makes its paths absolute, and guesses the search paths that the shim leaves out for a probe.
void Complete(ShimRequest& asked, Machine& machine);

// The entries that can be read, oldest first.
std::vector<ShimRequest> DecodeJournal(std::string_view journal);

absl::StatusOr<ShimRequest> DecodeRequest(std::string_view message);

}  // namespace dlmend
