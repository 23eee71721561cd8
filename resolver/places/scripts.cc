#include "resolver/places/scripts.h"

#include <span>

#include "resolver/base/strings.h"
#include "resolver/places/fix_rules.h"
#include "resolver/places/python_startup.h"
#include "shim/common/spawn.h"

namespace dlmend {
namespace {

// Modules of the standard library that run their argument in the same process.
constexpr std::string_view kRunnerModules[] = {"cProfile", "pdb", "profile", "runpy", "trace"};

class ScriptFinder {
 public:
  ScriptFinder(const Requester& requester, FileSystem& fs)
      : requester_(requester), arguments_(requester.arguments), fs_(fs) {}

  std::string Find() {
    if (arguments_.empty() || IsSpawnedWorker(arguments_)) return "";
    if (IsPythonCommand(arguments_)) return FindPythonScript();
    if (arguments_.size() == 1) return "none";
    if (std::string file = FindFile(arguments_[1]); !file.empty()) return file;
    // A "#!" line may put one option before the file that was executed.
    if (arguments_.size() > 2 && !requester_.invoked_as.empty() &&
        FindFile(arguments_[2]) == fs_.Real(requester_.invoked_as.front()))
      return FindFile(arguments_[2]);
    // Which of an unknown program's options take a value is unknown too.
    return HashArguments();
  }

  // The real path of the file that an argument names; empty if there is none.
  std::string FindFile(const std::string& argument) {
    const std::string path = ResolvePath(argument);
    return !argument.empty() && fs_.IsFile(path) ? fs_.Real(path) : "";
  }

 private:
  std::string ResolvePath(const std::string& argument) const {
    const std::string& start = requester_.start_directory;
    return IsAbsolute(argument) || start.empty() ? argument : Join(start, argument);
  }

  std::string HashArguments() {
    if (arguments_.size() >= shim::kArgumentsSent) return "";  // there may be more
    return StableHash(absl::StrJoin(arguments_.begin() + 1, arguments_.end(), "\n"));
  }

  std::string FindPythonScript() {
    const PythonFlags flags = ParsePythonFlags(arguments_);
    const auto rest = std::span(arguments_).subspan(std::min(flags.end, arguments_.size()));
    if (flags.mode == PythonFlags::Mode::kCode) return StableHash(flags.operand);
    if (flags.mode == PythonFlags::Mode::kModule) return FindModuleScript(flags.operand, rest);
    if (rest.empty() || rest.front() == "-") return "";
    if (std::string main_file = FindFile(Join(rest.front(), "__main__.py")); !main_file.empty())
      return main_file;
    // /dev/stdin and /dev/fd/N hold other code each time.
    std::string file = rest.front().starts_with("/dev/") ? "" : FindFile(rest.front());
    if (file.empty() || file.ends_with(".py")) return file;
    // A console script, such as pytest or ipython, runs the script that it is given.
    const std::string target = FindTarget(rest.subspan(1));
    return target.empty() ? file : StableHash(Cat(file, "\n", target));
  }

  // The script or module among a runner's arguments; empty if there is none.
  std::string FindTarget(std::span<const std::string> rest) {
    std::string target;
    for (size_t i = 0; i < rest.size() && target.empty(); ++i) {
      if (rest[i].ends_with(".py")) target = FindFile(rest[i]);
      if ((rest[i] == "-m" || rest[i] == "--module") && i + 1 < rest.size())
        target = FindModuleScript(rest[i + 1], rest.subspan(i + 2));
    }
    return target;
  }

  std::string FindModuleScript(const std::string& module, std::span<const std::string> rest) {
    const std::string target = FindTarget(rest);
    if (std::ranges::contains(kRunnerModules, module))
      return target.empty() ? HashArguments() : target;
    // The working directory is first on sys.path.
    for (const char* suffix : {"/__main__.py", ".py"}) {
      if (std::string file = FindFile(Cat(Replace(module, ".", "/"), suffix)); !file.empty())
        return file;
    }
    return module.empty() ? "" : StableHash(Cat("-m\n", module, "\n", target));
  }

  const Requester& requester_;
  const Strings& arguments_;
  FileSystem& fs_;
};

}  // namespace

std::string IdentifyScript(const Requester& requester, FileSystem& fs) {
  return ScriptFinder(requester, fs).Find();
}

bool IsSpawnedWorker(const Strings& arguments) {
  const PythonFlags flags = ParsePythonFlags(arguments);
  return flags.mode == PythonFlags::Mode::kCode &&
         Matches("from multiprocessing.* import *main; *main(*)", flags.operand);
}

std::string IdentifyScriptOfFormat1(const Requester& requester, FileSystem& fs) {
  for (const std::string& argument : requester.arguments | std::views::drop(1)) {
    if (argument.empty() || argument.starts_with('-')) continue;
    const std::string file = ScriptFinder(requester, fs).FindFile(argument);
    return file.empty() ? StableHash(argument) : file;
  }
  return "none";
}

}  // namespace dlmend
