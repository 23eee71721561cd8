// Which signals tell a job to stop, and which are crashes.
#pragma once

#include <string>

namespace dlmend {

// The signal that ended a job, or zero. A shell reports a command's as status 128 + N.
int GetTerminatingSignal(int wait_status);
// Whether a process raises it by a fault of its own. Any other ends a job from outside.
bool IsCrashSignal(int signal);
// "SIGTERM"
std::string GetSignalName(int signal);

// Records `signal` if it is a request to stop.
void RecordSignal(int signal);
// The first request to stop that this process has received, or zero.
int GetStopSignal();
// From now on such a request, or a closed standard error, does not end this process before it has
// rolled back.
void CatchStopSignals();
// In a forked job, which must not catch a signal before its exec.
void ResetStopSignals();

}  // namespace dlmend
