// Most failed loads are probes that the program gets over, and a healthy job should hear nothing of
// them. Whether one mattered shows only in the exit status. So a few are kept, and if the process
// exits with a failure they are put to the resolver again, with those of its workers.
//
// exit is often called from a signal handler, which may have interrupted malloc or the loader. So
// each request is written when the load fails, and at exit we make nothing but system calls. The
// kernel's list of mappings says what has been loaded since.
#include <sys/auxv.h>

#include <algorithm>
#include <cerrno>

#include "shim/common/log.h"
#include "shim/common/spawn.h"
#include "shim/shim.h"

#pragma weak on_exit  // musl lacks it

namespace dlmend::shim {
namespace {

// A scheduler that has sent SIGTERM does not wait long.
constexpr int64_t kMostDelayMs = 10'000;
constexpr size_t kMostMappingBytes = size_t{16} << 20;

using protocol::Put;
using protocol::Tag;

// One allocation: the beginning of a request follows it, and then the records for any exit.
struct KeptFailure {
  uint64_t subject;  // Call::HashOfNameAndCaller
  pid_t pid;
  size_t request_size;
  size_t records_size;

  std::string_view request() const {
    return {reinterpret_cast<const char*>(this + 1), request_size};
  }
  protocol::Reply records() const { return protocol::Reply({request().end(), records_size}); }
};

void LogThatItWasSurvived(const KeptFailure& kept, const Environment& environment) {
  Log(environment, kept.records()).Json(kept.records().Get(Tag::kJsonAtExit));
}

// The most recent few. Whoever takes a failure out of its slot owns it.
class RecentFailures {
 public:
  // Returns the one that had to make way, unless that is the same failure.
  KeptFailure* Add(KeptFailure* failure) {
    const uint64_t key = Hash(static_cast<uint64_t>(failure->pid), failure->subject);
    size_t index = 0;
    while (index < kSlots && keys_[index] != key) ++index;
    const bool is_new = index == kSlots;
    if (is_new) index = added_++ % kSlots;
    keys_[index] = key;
    KeptFailure* old = slots_[index].exchange(failure);
    if (!is_new) std::free(std::exchange(old, nullptr));
    return old;
  }

  // Oldest first. A forked child passes over its parent's.
  template <typename Visit>
  void Drain(pid_t pid, Visit visit) {
    for (size_t i = 0; i < kSlots; ++i) {
      const KeptFailure* failure = drained_[i] = slots_[(added_ + i) % kSlots].exchange(nullptr);
      if (failure != nullptr && failure->pid == pid) visit(*failure);
    }
  }

 private:
  static constexpr size_t kSlots = 8;
  std::atomic<KeptFailure*> slots_[kSlots];
  std::atomic<KeptFailure*> drained_[kSlots];  // not to be freed at exit, nor to be seen as leaks
  std::atomic<uint64_t> keys_[kSlots];
  std::atomic<size_t> added_;
};

RecentFailures failures;
RecentFailures misses;
std::atomic<uint64_t> latest_failure;
std::atomic<bool> has_failed;
std::atomic<bool> has_records;  // for any exit
std::atomic<bool> has_journaled;
std::atomic<pid_t> has_exited;

// Programs try hundreds of paths, so only the last is kept, and only until something loads. Threads
// that race may garble it, which costs the message.
char missing_path[1024];
std::atomic<bool> has_missing_path;

void BeginRequest(std::string_view name, Buffer& request) {
  Put(request, Tag::kVersion, protocol::kGreeting);
  Put(request, Tag::kName, name);
}

void PutFailure(std::string_view beginning, bool is_overtaken, Buffer& request) {
  Buffer whole;
  whole << beginning;
  if (is_overtaken) Put(whole, Tag::kOvertaken);
  Put(whole, Tag::kEnd);
  Put(request, Tag::kFailure, whole.view());
}

void AskAgain(Buffer& request, const Environment& environment) {
  Buffer mappings;
  AppendFile("/proc/self/maps", kMostMappingBytes, mappings);
  Put(request, Tag::kMappings, mappings.view());
  const FailedCall ending{.call = {.name = ""}, .environment = environment, .exiting = true};
  Buffer message;
  if (!Send(ending, request, std::min(environment.TimeoutMs(), kMostDelayMs), message)) return;
  const protocol::Reply reply(message.view());
  LogText(ending, reply);
  LogJson(ending, reply);
}

void SpeakAtExit(int status, const Environment& environment) {
  const pid_t pid = getpid();
  if (has_exited.exchange(pid) == pid) return;
  Buffer request;
  Put(request, Tag::kVersion, protocol::kGreeting);
  Put(request, Tag::kExiting);
  bool any = status != 0 && PutWorkersFailures(environment, request);
  const auto put = [&](const KeptFailure& kept) {
    LogThatItWasSurvived(kept, environment);
    PutFailure(kept.request(), kept.subject != latest_failure, request);
    any = true;
  };
  misses.Drain(pid, put);
  failures.Drain(pid, put);
  if (has_missing_path) {
    Buffer beginning;
    BeginRequest({missing_path, strnlen(missing_path, sizeof missing_path)}, beginning);
    PutFailure(beginning.view(), /*is_overtaken=*/false, request);
    any = true;
  }
  if (has_journaled || (HasParent() && any))
    JournalExit(environment, status, /*for_workers=*/status != 0);
  if (any && status != 0) AskAgain(request, environment);
}

void OnExit(int status, void* /*unused*/) {
  if ((status & 0xff) == 0 && !has_records && !has_journaled) return;
  if ((!has_failed && !has_missing_path && !HasChildren() && !has_journaled) ||
      getauxval(AT_SECURE) != 0)
    return;
  const int saved_errno = errno;
  if (CopiedStrings variables(environ, SIZE_MAX);
      variables.ok() && !Environment(variables.get()).IsOff())
    SpeakAtExit(status & 0xff, Environment(variables.get()));
  errno = saved_errno;
}

void JournalFailure(const Environment& environment, std::string_view request, bool for_workers) {
  if (!for_workers && !HasParent()) return;
  has_journaled = true;
  Journal(environment, request, for_workers);
}

// A job that goes on to write much output has handled the failure.
void PutOutputPosition(Buffer& request) {
  PutNumber(request, Tag::kTime, static_cast<uint64_t>(CoarseNowMs()));
  struct stat status{};
  if (!Stat("", status, AT_EMPTY_PATH, STDOUT_FILENO) || !S_ISREG(status.st_mode)) return;
  PutNumber(request, Tag::kOutputInode, status.st_ino);
  PutNumber(request, Tag::kOutputSize, static_cast<uint64_t>(status.st_size));
}

void Keep(const FailedCall& failure, bool is_miss, std::string_view records) {
  HeapBuffer request;
  if (!Describe(failure, /*briefly=*/is_miss, request)) return;
  PutOutputPosition(request);
  JournalFailure(failure.environment, request.view(), !is_miss || IsWorker());
  const size_t size = request.size();
  if (!(request << records).ok()) return;
  char* memory = static_cast<char*>(std::malloc(sizeof(KeptFailure) + request.size()));
  if (memory == nullptr) return;
  std::memcpy(memory + sizeof(KeptFailure), request.data(), request.size());
  const pid_t pid = getpid();
  KeptFailure* old = (is_miss ? misses : failures)
                         .Add(new (memory) KeptFailure{failure.call.HashOfNameAndCaller(), pid,
                                                       size, records.size()});
  if (old != nullptr && old->pid == pid) LogThatItWasSurvived(*old, failure.environment);
  std::free(old);
  // Once more, to run before the program's own handlers, which may close standard error.
  if (!has_failed.exchange(true)) on_exit(OnExit, nullptr);
}

// For a load that only a worker's or a job's parent would ever speak of. There may be thousands.
void JournalCall(const Call& call, bool for_workers) {
  constexpr int kMostEntries = 256;
  static std::atomic<int> entries;
  if (entries >= kMostEntries || ++entries > kMostEntries) return;
  const int saved_errno = errno;
  CopiedStrings variables(environ, SIZE_MAX);
  Buffer request;
  BeginRequest(call.name, request);
  PutNumber(request, Tag::kMode, static_cast<unsigned>(call.mode));
  Put(request, Tag::kCaller, call.caller->l_name);
  if (variables.ok()) JournalFailure(Environment(variables.get()), request.view(), for_workers);
  errno = saved_errno;
}

}  // namespace

void WatchForExit() { on_exit(OnExit, nullptr); }

void NoteLatestFailure(uint64_t call) {
  latest_failure.store(call, std::memory_order_relaxed);
  has_missing_path.store(false, std::memory_order_relaxed);
}

void RememberMiss(const FailedCall& failure) { Keep(failure, /*is_miss=*/true, ""); }

void RememberFailure(const FailedCall& failure, const protocol::Reply& reply) {
  HeapBuffer records;
  for (const Tag tag : {Tag::kJsonAtExit, Tag::kJsonLog, Tag::kTextLog})
    Put(records, tag, reply.Get(tag));
  has_records = true;
  Keep(failure, /*is_miss=*/false, records.view());
}

void RememberMissingPath(const Call& call) {
  NoteLatestFailure(0);
  const size_t size = std::strlen(call.name) + 1;
  if (size > sizeof missing_path || call.NamesOtherSystemsLibrary()) return;
  std::memcpy(missing_path, call.name, size);
  has_missing_path.store(true, std::memory_order_relaxed);
  if (IsWorker() || HasParent()) JournalCall(call, IsWorker());
}

void NoteLoad(const Call& call) {
  // Python imports some of its own modules to print a traceback.
  if (has_missing_path.load(std::memory_order_relaxed) &&
      std::strstr(call.name, "/lib-dynload/") == nullptr)
    has_missing_path.store(false, std::memory_order_relaxed);
  // A function that it lacks ends the process at its first call, with no exit handler.
  if ((call.mode & RTLD_LAZY) != 0 && HasParent()) JournalCall(call, /*for_workers=*/false);
}

}  // namespace dlmend::shim
