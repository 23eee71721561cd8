// `dlmend run`: prepares the environment, and becomes the command.
//
// It asks as the shim would, with another copy of this program for a resolver, so that a crash or a
// hung file system costs the job a warning and not its start.
#include "resolver/job/start.h"

#include <sys/auxv.h>
#include <unistd.h>

#include <cerrno>
#include <chrono>
#include <cstring>
#include <span>

#include "resolver/base/file_system.h"
#include "resolver/base/strings.h"
#include "resolver/base/text.h"
#include "shim/common/log.h"
#include "shim/common/spawn.h"
#include "shim/common/state.h"

namespace dlmend {
namespace {

std::string ValueOfVariable(std::string_view name) {
  const char* value = shim::Environment(environ).Find(name);
  return value != nullptr ? value : "";
}

void LogRunWarning(std::string_view text) {
  const shim::Environment environment(environ);
  shim::Log(environment).Text(Cat("warning: ", text));
}

// Puts the shim ahead of any other preload. False if it cannot be preloaded.
bool PreloadShim() {
  std::string shim = ShimPath();
  const std::string others = ValueOfVariable("LD_PRELOAD");
  for (const std::string& other : Split(Replace(others, " ", ":"), ':')) {
    if (Basename(other) == Basename(shim) && (IsBareName(other) || FileSystem().IsFile(other))) {
      return true;
    }
  }
  if (!FileSystem().IsFile(shim) || shim.contains(":")) {
    LogRunWarning(
        Cat(shim, " is missing or has a colon in its path, so no dlopen will be repaired"));
    return false;
  }
  if (shim.contains(" ")) {  // LD_PRELOAD would split it, but ld.so can search for it
    const std::string path = ValueOfVariable("LD_LIBRARY_PATH");
    SetVariable("LD_LIBRARY_PATH", Cat(path, path.empty() ? "" : ":", Dirname(shim)));
    shim = std::string(Basename(shim));
  }
  SetVariable("LD_PRELOAD", others.empty() ? shim : Cat(shim, ":", others));
  return true;
}

std::string ThisProgram() {
  const auto* executed = reinterpret_cast<const char*>(getauxval(AT_EXECFN));
  return executed != nullptr && FileSystem().IsFile(executed) ? executed : "/proc/self/exe";
}

bool AskAboutCommand(char** command, shim::Buffer& reply) {
  const shim::Environment environment(environ);
  shim::Buffer request;
  protocol::Put(request, protocol::Tag::kVersion, protocol::kGreeting);
  protocol::Put(request, protocol::Tag::kStart);
  protocol::Put(request, protocol::Tag::kRun);
  protocol::Put(request, protocol::Tag::kName, command[0]);
  shim::FinishRequest(command, environment, request);
  const std::string resolver = ThisProgram();
  const shim::RunResult result =
      shim::RunResolver(resolver.c_str(), request, environment.TimeoutMs(), reply);
  if (result.kind == shim::RunResult::kAnswered) return true;

  if (result.kind == shim::RunResult::kTimedOut) {
    shim::AddMarker(environment, shim::Marker::kTimedOut,
                    shim::TimeoutKey(resolver.c_str(), environment));
  }
  shim::Buffer why;
  shim::AppendWhyNoAnswer(result, why);
  LogRunWarning(Cat("the planner", why.view(), ", so the environment stays as it is"));
  return false;
}

// Whether `command` is a program, with at most a script or a Python module.
bool HasNoArguments(std::span<char*> command) {
  if (command.size() == 1) return true;
  if (command.size() == 3)
    return Basename(command[0]).starts_with("python") && std::string_view(command[1]) == "-m";
  constexpr std::string_view kScriptSuffixes[] = {".py", ".sh", ".R", ".jl", ".pl", ".rb", ".js"};
  const std::string_view script = command[1];
  return command.size() == 2 && FileSystem().IsFile(script) &&
         std::ranges::any_of(kScriptSuffixes,
                             [&](std::string_view suffix) { return script.ends_with(suffix); });
}

// For the log's `dlmend fix` line. Arguments may hold credentials, and a shortened command is
// another command. A rank's command is not the job's, nor is a shell that a person types into.
void NoteCommand(char** command) {
  const shim::Environment environment(environ);
  if (environment.Find(protocol::kCommandVariable) != nullptr) return;
  std::string line;
  size_t word_count = 0;
  for (; command[word_count] != nullptr; ++word_count)
    Append(line, word_count == 0 ? "" : " ", ShellWord(command[word_count]));
  const bool is_interactive = word_count == 1 && isatty(STDIN_FILENO) != 0;
  if (!environment.Rank().empty() || is_interactive) return;
  // An empty value keeps a nested `dlmend run` from naming its part of the job.
  SetVariable(protocol::kCommandVariable, HasNoArguments({command, word_count}) ? line : "");
}

void PrepareThisProcess(char** command) {
  static std::vector<char*> original;
  for (char** entry = environ; *entry != nullptr; ++entry) original.push_back(*entry);
  original.push_back(nullptr);

  NoteCommand(command);
  NameThisRun();
  const bool preloaded = PreloadShim();
  shim::Buffer message;
  if (!AskAboutCommand(command, message)) return;
  const protocol::Reply reply(message.view());
  const shim::Environment environment(environ);
  shim::Log(environment, reply).Records(reply);
  if (reply.Has(protocol::Tag::kDisable)) {
    environ = original.data();
    return;
  }
  reply.ForEach(protocol::Tag::kVariable, [&](std::string_view edit) {
    if (preloaded || !shim::IsUndoEntry(edit)) SetVariable(Before(edit, "="), After(edit, "="));
  });
}

}  // namespace

std::string ShimPath() {
  return Join(Dirname(Dirname(FileSystem().Real(ThisProgram()))), "lib/libdlmend.so");
}

void SetVariable(std::string_view name, std::string_view value) {
  setenv(std::string(name).c_str(), std::string(value).c_str(), 1);
}

void NameThisRun() {
  // One that is typed into a shell under `dlmend run` should be heard again.
  if (!ValueOfVariable(protocol::kRunVariable).empty() && isatty(STDERR_FILENO) == 0) return;
  const auto now = std::chrono::system_clock::now().time_since_epoch();
  SetVariable(protocol::kRunVariable, Cat(absl::Hex(now.count()), "-", getpid(), "-",
                                          shim::IdentityOfDescriptor(STDERR_FILENO)));
}

int BecomeCommand(char** command) {
  if (getauxval(AT_SECURE) == 0 && !shim::Environment(environ).IsOff() && command[0][0] != '\0') {
    PrepareThisProcess(command);
  }
  execvp(command[0], command);
  const int cause = errno;
  const bool absent = cause == ENOENT || cause == ENOTDIR;
  std::fprintf(stderr, "dlmend: error: %s: %s\n", Printable(command[0]).c_str(),
               absent && IsBareName(command[0]) ? "command not found" : std::strerror(cause));
  return absent ? 127 : 126;
}

}  // namespace dlmend
