// Describes a failed dlopen to the resolver: the call, and all that cannot be seen from outside.
#include <sys/auxv.h>

#include <cerrno>
#include <climits>

#include "shim/common/log.h"
#include "shim/common/spawn.h"
#include "shim/shim.h"

namespace dlmend::shim {
namespace {

using protocol::Put;
using protocol::Tag;

// ---- The request ----

void PutEach(Buffer& request, Tag tag, std::string_view list, char separator = '\0') {
  while (!list.empty()) Put(request, tag, TakeUntil(list, separator));
}

// glibc does not tell which objects are global, so we ask the global scope for their symbols. One
// that an earlier object also defines proves nothing, and we try the next.
bool IsLocal(const LinkMapView& object) {
  const Glibc& dl = TheGlibc();
  LinkMapView::Export exports[16];
  const size_t count = object.SomeExports(exports, sizeof exports / sizeof *exports);
  for (size_t i = 0; i < count; ++i) {
    const void* found = dl.dlsym(dl.program, exports[i].name);
    if (found == exports[i].address) return false;
    if (found == nullptr) {
      dl.next_dlerror();
      return true;
    }
  }
  return false;
}

void PutObjects(Buffer& request, size_t objects_before, bool with_scopes) {
  size_t count = 0;
  for (const link_map* map = TheGlibc().program; map != nullptr; map = map->l_next) {
    const LinkMapView object(map);
    object.ForEachNeeded([&](const char* name) { Put(request, Tag::kNeeded, name); });
    if (IsProxyOrBridge(map)) continue;
    ++count;
    if (map == TheGlibc().shim || map == TheGlibc().program) continue;
    Put(request, Tag::kObject, map->l_name);
    Put(request, Tag::kSoname, object.soname());
    if (with_scopes && IsLocal(object)) Put(request, Tag::kLocal);
    if (objects_before != 0 && count > objects_before) Put(request, Tag::kLeftOver);
  }
}

bool PutSearchPaths(Buffer& request, const Call& call) {
  const SearchPath of_program(TheGlibc().program);
  const SearchPath of_caller(call.caller);
  SearchPath::Parts parts;
  if (!of_program.Split(parts)) return false;
  if (!of_program.has_runpath()) PutEach(request, Tag::kProgramRpath, parts.own);
  if (!of_caller.Split(parts)) return false;
  PutEach(request, Tag::kLibraryPath, parts.library_path);
  PutEach(request, Tag::kDefaultDirectory, parts.defaults);
  if (call.rpath) {
    PutEach(request, Tag::kCallerRpath, *call.rpath, ':');
    return true;
  }
  if (of_caller.has_runpath()) Put(request, Tag::kCallerHasRunpath);
  PutEach(request, of_caller.has_runpath() ? Tag::kCallerRunpath : Tag::kCallerRpath, parts.own);
  return true;
}

// ---- Giving up ----

enum class State : uint8_t { kUndecided, kOn, kOff };
std::atomic<State> state;

// A crash may be bad luck, such as a moment without memory. Several are not.
constexpr int kCrashesTolerated = 3;
std::atomic<int> crashes;
std::atomic<bool> resolver_is_unfit;

// A healthy process is spared the reading of its variables. Ask heeds an "off" that is set later.
bool IsOffFromTheStart() {
  if (TheStartup().arguments != nullptr && !Environment(nullptr).IsOff()) return false;
  CopiedStrings variables(environ, SIZE_MAX);
  return Environment(variables.get()).IsOff();
}

}  // namespace

void PutProgram(Buffer& request) {
  const auto* executed = reinterpret_cast<const char*>(getauxval(AT_EXECFN));
  if (executed != nullptr) Put(request, Tag::kInvokedAs, executed);
  Put(request, Tag::kInvokedAs, program_invocation_name);
  Put(request, Tag::kStartDirectory, StartDirectory());
  if (const char* path = TheStartup().python_path) Put(request, Tag::kStartPythonPath, path);

  // With no AT_BASE, ld.so was run as a command, and /proc/self/exe is ld.so.
  Buffer link;
  char* room = getauxval(AT_BASE) != 0 ? link.Extend(PATH_MAX) : nullptr;
  const long size = room ? syscall(SYS_readlinkat, AT_FDCWD, "/proc/self/exe", room, PATH_MAX) : 0;
  if (size > 0) Put(request, Tag::kProgram, {room, static_cast<size_t>(size)});
}

bool FailedCall::IsMiss() const {
  std::string_view rest = error;
  return call.bare_name && RemovePrefix(rest, call.name) && rest.starts_with(':');
}

bool Enabled() {
  State now = state.load(std::memory_order_relaxed);
  if (now == State::kUndecided) {
    // Of two preloaded copies of the shim, only the first can take the lock.
    const bool off = getauxval(AT_SECURE) != 0 || TheGlibc().shim == nullptr ||
                     IsOffFromTheStart() || !WithLoaderLock([] {});
    state = now = off ? State::kOff : State::kOn;
  }
  return now == State::kOn;
}

void Disable() { state = State::kOff; }

void WarnOnce(const FailedCall& failure, std::string_view why) {
  static std::atomic<bool> warned;
  if (failure.exiting || failure.error.empty() || warned.exchange(true)) return;
  HeapBuffer line;
  line << "warning: could not look into the failed load of " << failure.call.name << ": " << why;
  Log(failure.environment).Text(line.view());
}

bool Describe(const FailedCall& failure, bool briefly, Buffer& request) {
  const Call& call = failure.call;
  Put(request, Tag::kVersion, protocol::kGreeting);
  Put(request, Tag::kName, call.name);
  PutNumber(request, Tag::kMode, static_cast<unsigned>(call.mode));
  Put(request, Tag::kError, failure.error);
  Put(request, Tag::kBridgeError, failure.bridge_error);
  Put(request, Tag::kCaller, call.caller->l_name);
  if (const char* rules = GetRuntimeRules()) Put(request, Tag::kRuntimeRules, rules);
  if (IsForked()) Put(request, Tag::kForked);
  PutNumber(request, Tag::kGlibcMinor, TheGlibc().minor_version);
  return (briefly || PutSearchPaths(request, call)) &&
         WithLoaderLock([&] { PutObjects(request, call.objects_before, !briefly); }) &&
         request.ok();
}

bool Send(const FailedCall& failure, Buffer& request, int64_t timeout_ms, Buffer& reply) {
  if (resolver_is_unfit || failure.environment.IsOff()) return false;
  PutProgram(request);
  CopiedStrings arguments(TheStartup().arguments, kArgumentsSent);
  FinishRequest(arguments.get(), failure.environment, request);
  Buffer path;
  FindResolver(path);
  const RunResult result = RunResolver(path.c_str(), request, timeout_ms, reply);
  if (result.kind == RunResult::kAnswered) return true;
  // A sandbox that allows no resolver must not make a program's every probe a warning.
  if (result.kind == RunResult::kNotStarted && failure.IsMiss()) return false;

  // A healthy job makes dozens of failing probes. It must not wait out a timeout for each.
  if (result.kind == RunResult::kTimedOut ||
      (result.kind == RunResult::kNoAnswer && ++crashes >= kCrashesTolerated)) {
    resolver_is_unfit = true;
    Disable();
  }
  AppendWhyNoAnswer(result, path);
  WarnOnce(failure, path.view());
  return false;
}

bool Ask(const FailedCall& failure, Buffer& reply) {
  if (resolver_is_unfit || failure.environment.IsOff()) return false;
  HeapBuffer request;
  if (Describe(failure, /*briefly=*/false, request))
    return Send(failure, request, failure.environment.TimeoutMs(), reply);
  if (!failure.IsMiss()) WarnOnce(failure, "no memory, descriptor or temporary file was to be had");
  return false;
}

}  // namespace dlmend::shim
