// Asks the resolver about a failure and does what it says. No decision is made here.
//
// A plan is loaded through a bridge: an object with no code whose DT_NEEDED lists the requested
// library and its whole closure. glibc maps and checks all of it before it runs one constructor,
// and undoes all of it on failure. After that, the program's own call finds everything loaded.
#include <cerrno>
#include <cstdio>
#include <cstdlib>

#include "shim/common/log.h"
#include "shim/store.h"

namespace dlmend::shim {
namespace {

using protocol::Reply;
using protocol::Tag;

// A plan can be overtaken by another thread's load or by a package manager.
constexpr int kPlansPerCall = 3;
// Or by threads that repair and unload the same library, where each turn means progress for one.
constexpr int kTurnsPerCall = 100;

std::atomic<uint64_t> bridges_started;
std::atomic<uint64_t> bridges_finished;

uint64_t CallerUnder(uint64_t settings, const Call& call) {
  return Hash(call.caller->l_name, settings);
}

void TakeNotes(const FailedCall& failure, const Reply& reply) {
  const uint64_t settings = failure.environment.HashOfSettings();
  RememberPatterns(reply, settings);
  if (reply.Has(Tag::kOnlyClaimedNames)) {
    Remember(Fact::kOnlyClaimedNames, CallerUnder(settings, failure.call));
  }
  if (reply.Has(Tag::kRememberMiss)) Remember(Fact::kMiss, failure.call.HashOfNameAndCaller());
  if (reply.Has(Tag::kAskAtExit)) RememberFailure(failure, reply);
  if (reply.Has(Tag::kDisable)) Disable();
}

// exit would run destructors under the feet of a dlopen that may be in progress.
[[noreturn]] void EndProcess() {
  if (ftrylockfile(stdout) == 0) std::fflush(stdout);
  _exit(1);
}

void LeaveUnrepaired(const FailedCall& failure, const Reply& reply) {
  LogText(failure, reply);
  LogJson(failure, reply);
  if (reply.Has(Tag::kEndProcess)) EndProcess();
}

bool FilesAreUnchanged(const Reply& reply) {
  return reply.EveryFile([](const Reply::File& file) {
    struct stat status{};
    return Stat(file.path, status) && protocol::FileStamp::Of(status) == file.stamp;
  });
}

bool AddsNoSecondCopy(const Reply& reply) {
  bool unique = true;
  const bool checked = WithLoaderLock([&] {
    for (const link_map* map = TheGlibc().program; map != nullptr && unique; map = map->l_next) {
      const std::string_view soname = LinkMapView(map).soname();
      unique = soname.empty() || reply.EveryFile([&](const Reply::File& file) {
        return file.soname != soname || std::strcmp(file.path, map->l_name) == 0;
      });
    }
  });
  return checked && unique;
}

// glibc has the last word on a plan. The resolver turns its refusal into a diagnosis.
void ReportRefusal(FailedCall failure) {
  const SavedError refusal;
  failure.bridge_error = refusal.text();
  HeapBuffer message;
  if (!refusal.present() || failure.error.empty() || !Ask(failure, message)) return;
  const Reply reply(message.view());
  TakeNotes(failure, reply);
  LeaveUnrepaired(failure, reply);
}

// `answered` says whether the resolver has had its say.
void* Consult(FailedCall failure, bool& answered) {
  Call& call = failure.call;
  for (int plan = 0, turn = 0; plan < kPlansPerCall && turn < kTurnsPerCall; ++turn) {
    const uint64_t closed_before = BridgesClosed();
    // What another thread's repair has loaded is no leftover of this call.
    if (bridges_started != call.bridges_before) call.objects_before = 0;
    HeapBuffer message;
    answered = Ask(failure, message);
    if (!answered) return nullptr;
    const Reply reply(message.view());
    TakeNotes(failure, reply);
    if (reply.Has(Tag::kNothingWrong) && bridges_started != call.bridges_before) {
      void* handle = call.Make();  // another thread has repaired the same fault
      if (handle != nullptr || BridgesClosed() == closed_before) return handle;
      continue;
    }
    if (!reply.Has(Tag::kBridge)) {
      LeaveUnrepaired(failure, reply);
      return nullptr;
    }
    if (StillHolds(reply)) return Apply(failure, reply);
    ++plan;
  }
  WarnOnce(failure, "its libraries kept changing between the plan and the load");
  return nullptr;
}

// Whether earlier replies have said that nothing will be done about this missing name.
bool IsLeftMissing(const Call& call, uint64_t settings) {
  return MatchesPattern(Tag::kOptional, call.name, settings) ||
         (Knows(Fact::kOnlyClaimedNames, CallerUnder(settings, call)) && KnowsPatterns(settings) &&
          !MatchesPattern(Tag::kClaimed, call.name, settings));
}

void* RepairUnlessKnown(const FailedCall& failure, uint64_t settings) {
  const Call& call = failure.call;
  if (failure.IsMiss() &&
      (IsLeftMissing(call, settings) || IsMereProbe(call, failure.environment)) &&
      !MayHaveANearName(call)) {
    Remember(Fact::kMiss, call.HashOfNameAndCaller());
    return nullptr;
  }
  uint64_t attempt = Hash(failure.error, Hash(settings, call.HashOfNameAndCaller()));
  attempt = Hash(static_cast<unsigned>(call.mode), Hash(CountObjects(), attempt));
  if (Knows(Fact::kFailedTries, attempt)) return nullptr;
  bool answered = false;
  void* handle = Consult(failure, answered);
  if (handle == nullptr && (answered || failure.IsMiss())) Remember(Fact::kFailedTries, attempt);
  return handle;
}

void* RepairOrRemember(const Call& call, std::string_view error) {
  CopiedStrings variables(environ, SIZE_MAX);
  if (!variables.ok()) return nullptr;  // a setting that forbids the repair may be among them
  const Environment environment(variables.get());
  const FailedCall failure{call, error, environment};
  const uint64_t settings = environment.HashOfSettings();
  if (void* handle = RepairUnlessKnown(failure, settings)) return handle;
  if (failure.IsMiss() && call.NamesOtherSystemsLibrary()) return nullptr;
  NoteLatestFailure(call.HashOfNameAndCaller());
  if (failure.IsMiss() && !MatchesPattern(Tag::kOptional, call.name, settings)) {
    RememberMiss(failure);
  }
  return nullptr;
}

// Nothing is ever loaded in place of a file that was asked for by its path.
bool IsMissingPath(const Call& call) {
  const int dlopen_errno = errno;
  struct stat status{};
  const bool missing = !call.bare_name && !Stat(call.name, status, AT_SYMLINK_NOFOLLOW) &&
                       (errno == ENOENT || errno == ENOTDIR);
  errno = dlopen_errno;
  return missing;
}

}  // namespace

bool StillHolds(const Reply& reply) { return FilesAreUnchanged(reply) && AddsNoSecondCopy(reply); }

void* Apply(const FailedCall& failure, const Reply& reply) {
  const Call& call = failure.call;
  HeapBuffer real_file;
  if (!(real_file << reply.Get(Tag::kOpenInstead)).ok()) return nullptr;
  LogText(failure, reply);  // first, so that a crash in a constructor points to dlmend

  // The program's own call adds RTLD_GLOBAL and RTLD_NODELETE, to just the objects that they are
  // for.
  RepairedLoad* load = BeginRepairedLoad(call.name, reply.Get(Tag::kSearch));
  if (load == nullptr) return nullptr;
  AdoptRuntimeRules(reply.Get(Tag::kRuntimeRules));
  reply.ForEach(Tag::kStoreRoot, AddStoreRoot);
  bool refused = false;
  ++bridges_started;
  link_map* bridge = LoadImage(reply.Get(Tag::kBridge),
                               call.mode & (RTLD_LAZY | RTLD_NOW | RTLD_DEEPBIND), &refused);
  ++bridges_finished;
  const bool is_alias = real_file.size() != 0;
  void* handle = nullptr;
  if (bridge != nullptr)
    handle = is_alias ? TheGlibc().next_dlopen(real_file.c_str(), call.mode) : call.Make();
  if (handle == nullptr && (refused || bridge != nullptr)) {
    ReportRefusal(failure);
  } else if (handle == nullptr) {
    WarnOnce(failure, "there is a repair, but no memfd or temporary file to load it from");
  }
  FinishRepairedLoad(load, bridge, handle);
  if (handle == nullptr) return nullptr;
  PatchLoadedLibraries(/*is_forced=*/true);
  if (is_alias) RememberAlias(call.name, real_file.view());
  LogJson(failure, reply);
  return handle;
}

void LogText(const FailedCall& failure, const Reply& reply) {
  const Log log(failure.environment, reply);
  for (const Tag tag : {Tag::kWarnings, Tag::kText}) {
    reply.ForEach(tag, [&](std::string_view text) {
      if (!text.empty() && Remember(Fact::kLogged, Hash(text))) log.Text(text);
    });
  }
}

void LogJson(const FailedCall& failure, const Reply& reply) {
  // A record has the time in it, so it is known by what it answers.
  uint64_t key = Hash(failure.bridge_error, Hash(failure.error, Hash(failure.call.name)));
  key = Hash(reply.Get(Tag::kText), Hash(failure.exiting ? 1 : 0, key));
  if (!reply.Has(Tag::kJson) ||
      !Remember(Fact::kLogged, Hash(static_cast<uint64_t>(getpid()), key))) {
    return;
  }
  const Log log(failure.environment, reply);
  reply.ForEach(Tag::kJson, [&](std::string_view line) { log.Json(line); });
}

void* Repair(const Call& call) {
  if (IsMissingPath(call)) {
    RememberMissingPath(call);
    return nullptr;
  }
  const SavedError error;
  void* handle = error.present() ? RepairOrRemember(call, error.text()) : nullptr;
  if (handle != nullptr) {
    errno = call.entry_errno;
  } else {
    error.Restore();
  }
  return handle;
}

uint64_t BridgesFinished() { return bridges_finished.load(std::memory_order_relaxed); }

}  // namespace dlmend::shim
