// What the processes of one user on one node tell each other: empty files and a journal, in a
// private directory. None names code to load, so one that is stale, forged or lost costs a repair,
// a plan or a message.
#pragma once

#include <cstdint>

#include "shim/common/environment.h"

namespace dlmend::shim {

enum class Marker : uint8_t {
  kHealthyStart,  // this start needs nothing; kept for a minute
  kTimedOut,      // planning a start ran out of time; five minutes
  kPrinted,       // this job has logged this text; a day
  kStrayFile,     // this file on descriptor 2 is no standard error; a day
};

bool HasMarker(const Environment& environment, Marker marker, uint64_t key);

// False only if it was there already, so with no usable directory every caller is the first.
bool AddMarker(const Environment& environment, Marker marker, uint64_t key);

void RemoveMarkers(const Environment& environment, Marker marker);

// The failures of workers, for the process that started them. A few files of bounded size serve all
// processes, so a reader must pick out its own entries.
void AddToJournal(const Environment& environment, pid_t reader, std::string_view entry);
void ReadJournal(const Environment& environment, pid_t reader, Buffer& entries);

// The same for all of a job that has a parent, if it has one.
void AddToParentsJournal(const Environment& environment, std::string_view entry);

}  // namespace dlmend::shim
