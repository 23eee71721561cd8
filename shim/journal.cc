// A worker's failure may end another process, and a worker ends in _exit, where nothing can be
// done. So it leaves the request in the journal, for the processes that it works for. Those are its
// nearest ancestors that run the same program: a shell's failure has nothing to do with its
// commands' probes.
#include "shim/common/spawn.h"
#include "shim/common/state.h"
#include "shim/shim.h"

namespace dlmend::shim {
namespace {

using protocol::Put;
using protocol::Tag;

std::atomic<bool> has_children;
std::atomic<int64_t> first_child_ms;
bool is_forked;
// The first process of this program that forked, and its parent: Python's fork server has one.
std::atomic<pid_t> forker;
std::atomic<pid_t> forkers_parent;

bool RunsThisProgram(pid_t pid) {
  Buffer path;
  struct stat own{};
  struct stat other{};
  return Stat("/proc/self/exe", own) &&
         Stat((path << "/proc/" << static_cast<uint64_t>(pid) << "/exe").c_str(), other) &&
         IsSameFile(own, other);
}

void WrapEntry(const Buffer& request, Buffer& entry) { Put(entry, Tag::kFailure, request.view()); }

// With no variables: they may hold secrets, and the reader has much the same.
void JournalFor(pid_t reader, const Environment& environment, std::string_view beginning) {
  Buffer request;
  PutNumber(request << beginning, Tag::kPid, static_cast<uint64_t>(syscall(SYS_getpid)));
  PutNumber(request, Tag::kSpeaker, static_cast<uint64_t>(reader));
  PutNumber(request, Tag::kTime, static_cast<uint64_t>(CoarseNowMs()));
  Put(request, Tag::kEnd);
  Buffer entry;
  WrapEntry(request, entry);
  if (request.ok() && entry.ok()) AddToJournal(environment, reader, entry.view());
}

int64_t NumberIn(std::string_view digits) {
  int64_t number = 0;
  for (size_t i = 0; i < digits.size() && i < 18; ++i) number = number * 10 + (digits[i] - '0');
  return number;
}

}  // namespace

void NoteChildToCome() {
  if (!has_children.exchange(true)) first_child_ms = CoarseNowMs();
}

void NoteForkToCome() {
  NoteChildToCome();
  if (forker != 0) return;
  forker = static_cast<pid_t>(syscall(SYS_getpid));
  forkers_parent = static_cast<pid_t>(syscall(SYS_getppid));
}

void NoteForked() { is_forked = true; }

bool IsForked() { return is_forked; }

// To ask /proc who the parent is would cost a healthy probe a tenth of its process's time.
bool IsWorker() {
  char* const* arguments = TheStartup().arguments;
  for (size_t i = 0; arguments != nullptr && i < kArgumentsSent && arguments[i] != nullptr; ++i) {
    if (std::strcmp(arguments[i], "--multiprocessing-fork") == 0) return true;
  }
  return is_forked;
}

bool HasChildren() { return has_children; }

bool HasParent() {
  static std::atomic<int> answer = -1;
  if (answer < 0) answer = Environment(nullptr).Get(protocol::kRetryVariable).empty() ? 0 : 1;
  return answer == 1;
}

void Journal(const Environment& environment, std::string_view request, bool for_workers) {
  if (environment.IsOff()) return;
  if (HasParent()) {
    Buffer whole;
    PutProgram(whole << request);
    CopiedStrings arguments(TheStartup().arguments, kArgumentsSent);
    FinishRequest(arguments.get(), environment, whole);
    Buffer entry;
    WrapEntry(whole, entry);
    if (whole.ok() && entry.ok()) AddToParentsJournal(environment, entry.view());
  }
  if (!for_workers) return;
  const auto parent = static_cast<pid_t>(syscall(SYS_getppid));
  if (RunsThisProgram(parent)) JournalFor(parent, environment, request);
  if (!is_forked) return;
  if (forker != parent) JournalFor(forker, environment, request);
  if (RunsThisProgram(forkers_parent)) JournalFor(forkers_parent, environment, request);
}

void JournalExit(const Environment& environment, int status, bool for_workers) {
  Buffer request;
  Put(request, Tag::kVersion, protocol::kGreeting);
  PutNumber(request, Tag::kExited, static_cast<uint64_t>(status));
  Journal(environment, request.view(), for_workers);
}

bool PutWorkersFailures(const Environment& environment, Buffer& request) {
  if (!has_children) return false;
  const auto pid = static_cast<pid_t>(syscall(SYS_getpid));
  Buffer entries;
  ReadJournal(environment, pid, entries);
  bool any = false;
  protocol::Reply(entries.view()).ForEach(Tag::kFailure, [&](std::string_view entry) {
    const protocol::Reply fields(entry);
    // An earlier process may have had this id.
    if (NumberIn(fields.Get(Tag::kSpeaker)) != pid ||
        NumberIn(fields.Get(Tag::kTime)) < first_child_ms)
      return;
    Put(request, Tag::kFailure, entry);
    any = true;
  });
  return any;
}

}  // namespace dlmend::shim
