// Healthy programs probe for libraries all the time, and starting the resolver costs more than many
// of them take to run. It also shows: to a sandbox, a debugger, valgrind. So the shim carries just
// enough of the built-in map to know when the resolver would have nothing to offer. In doubt it
// asks.
#include <fnmatch.h>

#include <algorithm>

#include "shim/shim.h"

// Made by resolver/map/compile_map.cc, and embedded by entry.S. Each fact is a Kind and a text with
// a NUL, and an empty one is the last.
extern "C" [[gnu::visibility("hidden")]] const char dlmend_built_in_facts[];

namespace dlmend::shim {
namespace {

#if defined(__x86_64__)
constexpr std::string_view kDebiansDirectory = "/usr/lib/x86_64-linux-gnu/";
#else
constexpr std::string_view kDebiansDirectory = "/usr/lib/aarch64-linux-gnu/";
#endif

enum class Kind : char {
  kClaim = 'c',   // a pattern of a library's name
  kRoot = 'r',    // a pattern of how the directories of an install begin
  kRecord = 'f',  // a file that tells where an install is
};

template <typename Test>
bool AnyFact(Kind kind, Test test) {
  for (const char* fact = dlmend_built_in_facts; *fact != '\0'; fact += std::strlen(fact) + 1) {
    if (static_cast<Kind>(fact[0]) == kind && test(fact + 1)) return true;
  }
  return false;
}

bool IsClaimed(const char* name) {
  return AnyFact(Kind::kClaim, [&](const char* pattern) {
    const size_t plain = std::strcspn(pattern, "*?[\\");
    return std::strncmp(pattern, name, plain) == 0 && fnmatch(pattern, name, 0) == 0;
  });
}

// Appends a path that may begin with ~ or $VARIABLE. False if that is unset.
bool AppendExpanded(std::string_view path, const Environment& environment, Buffer& out) {
  if (path[0] != '/') {
    std::string_view rest = path;
    std::string_view name = TakeUntil(rest, '/');
    path.remove_prefix(name.size());
    std::string_view value = environment.Get(RemovePrefix(name, "$") ? name : "HOME");
    while (value.ends_with('/')) value.remove_suffix(1);
    if (value.empty()) return false;
    out << value;
  }
  return (out << path).ok();
}

bool Exists(const Buffer& path) {
  struct stat status{};
  return Stat(path.c_str(), status);
}

// Calls `test` with the name of each entry of a directory, until one passes.
template <typename Test>
bool AnyEntry(const Buffer& path, Test test) {
  const Descriptor directory(
      syscall(SYS_openat, AT_FDCWD, path.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  bool found = false;
  if (directory.get() >= 0)
    ForEachEntry(directory.get(), [&](std::string_view name) { found = found || test(name); });
  return found;
}

// Without a TOML parser: whether any string in a rule matches the name, or the caller lies in the
// rule's store entry. Strings with escapes are left to the resolver.
bool MayRuleServe(const Buffer& path, const Call& call) {
  Buffer text;
  AppendFile(path.c_str(), size_t{1} << 20, text);
  if (!text.ok() || text.view().contains('\\')) return true;
  for (std::string_view rest = text.view(); !rest.empty();) {
    std::string_view line = TakeUntil(rest, '\n');
    const bool is_entry = StartsWith(line, "entry");
    for (TakeUntil(line, '"'); !line.empty(); TakeUntil(line, '"')) {
      Buffer value;
      value << TakeUntil(line, '"');
      if (is_entry ? StartsWith(call.caller->l_name, value.view())
                   : fnmatch(value.c_str(), call.name, 0) == 0)
        return true;
    }
  }
  return false;
}

// Whether a configuration directory has a map, or a rule that may serve `call`. With no `call`,
// any rule counts.
bool HasMaps(std::string_view directory, const Environment& environment, const Call* call) {
  constexpr int kMaxRulesRead = 64;  // more take longer than the resolver does
  Buffer path;
  bool has_rules = false;
  if (!AppendExpanded(directory, environment, path)) return false;
  const bool has_map = AnyEntry(path, [&](std::string_view name) {
    has_rules |= name == "rules";
    return name.ends_with(".toml");
  });
  if (has_map || !has_rules || call == nullptr) return has_map || has_rules;
  int rule_count = 0;
  return AnyEntry(path << "/rules", [&](std::string_view name) {
    Buffer file;
    return name.ends_with(".toml") && (++rule_count > kMaxRulesRead ||
                                       MayRuleServe(file << path.view() << "/" << name, *call));
  });
}

bool IsBelowRoot(std::string_view root, const char* file, const Environment& environment) {
  // A variable's value is literal text, and only the rest is a pattern.
  const std::string_view variable(root.data(),
                                  root[0] == '/' ? 0 : std::min(root.find('/'), root.size()));
  root.remove_prefix(variable.size());
  Buffer prefix;
  if (!variable.empty() && !AppendExpanded(variable, environment, prefix)) return false;
  // With CUDA_HOME=/usr, the system's files still belong to no vendor.
  if (prefix.view() == "/usr" && (root.empty() || root == "/*")) return false;
  Buffer pattern;
  return StartsWith(file, prefix.view()) &&
         fnmatch((pattern << root << "*").c_str(), file + prefix.size(), 0) == 0;
}

// A vendor's library is served any name from its own install.
bool MayBeOfAVendor(const Call& call, const Environment& environment) {
  const std::string_view caller = call.caller->l_name;
  if (caller.empty()) return false;  // the program
  Buffer beside;
  const auto holds_the_caller = [&](const char* root) {
    return IsBelowRoot(root, call.caller->l_name, environment);
  };
  const auto exists = [&](const char* record) {
    Buffer path;
    return AppendExpanded(record, environment, path) && Exists(path);
  };
  // The installers that write records leave these directories to the system's package manager.
  const bool is_system_file = StartsWith(caller, "/usr/lib") || StartsWith(caller, "/lib");
  return IsClaimed(FileNameOf(caller).data()) || AnyFact(Kind::kRoot, holds_the_caller) ||
         Exists(beside << DirectoryOf(caller) << call.name) ||
         (!is_system_file && AnyFact(Kind::kRecord, exists));
}

}  // namespace

// As NearNameOf in the resolver. Only Debian's own libraries have the longer name.
bool MayHaveANearName(const Call& call) {
  const std::string_view name = call.name;
  if (name.ends_with("t64")) return true;
  if (std::strstr(call.name, ".so.") == nullptr) return false;
  Buffer path;
  return Exists(path << kDebiansDirectory << name << "t64");
}

bool HasNamedPlaces(const Environment& environment, const Call* call) {
  const bool has_config_home = StartsWith(environment.Get("XDG_CONFIG_HOME"), "/");
  return !environment.Get("DLMEND_PATH").empty() || !environment.Get("DLMEND_CONFIG").empty() ||
         HasMaps("/etc/dlmend", environment, call) ||
         HasMaps(has_config_home ? "$XDG_CONFIG_HOME/dlmend" : "~/.config/dlmend", environment,
                 call);
}

bool IsMereProbe(const Call& call, const Environment& environment) {
  return !protocol::MeansOn(environment.Get("DLMEND_VERBOSE")) && !IsClaimed(call.name) &&
         !MayBeOfAVendor(call, environment) && !HasNamedPlaces(environment, &call);
}

}  // namespace dlmend::shim
