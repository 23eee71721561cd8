#include "resolver/fix/store.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstring>
#include <filesystem>
#include <set>

#include "absl/time/civil_time.h"
#include "resolver/fix/tools.h"
#include "shim/common/state.h"

namespace dlmend {
namespace {

// Only an entry with this file is ever swept away, so a lost rule costs no entry.
constexpr std::string_view kUnfinished = ".unfinished";

// Of KEY-ID.toml, or of ID; else 0.
int IdIn(std::string_view name) {
  int id = 0;
  return !name.starts_with('.') &&
                 ParseNumber(Before(name.substr(name.rfind('-') + 1), ".toml"), &id)
             ? id
             : 0;
}

// Root's directories serve all users. A user's follow the umask, and only the owner may write.
absl::Status MakeFolder(const std::string& path) {
  const mode_t users = umask(022);
  if (geteuid() != 0) umask(users | S_IWGRP | S_IWOTH);
  std::error_code error;
  std::filesystem::create_directories(path, error);
  umask(users);
  return error ? absl::UnavailableError(Cat("cannot make ", path, ": ", error.message()))
               : absl::OkStatus();
}

void SyncFileSystemOf(const std::string& folder) {
  const int fd = open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  syncfs(fd);
  close(fd);
}

constexpr const char* kRootStore = "/var/lib/dlmend/store";

std::string GetStoreDirectory(const Variables& variables) {
  const std::string data_home = variables.Get("XDG_DATA_HOME");
  return geteuid() == 0          ? kRootStore
         : IsAbsolute(data_home) ? Join(data_home, "dlmend/store")
                                 : Join(variables.Get("HOME"), ".local/share/dlmend/store");
}

}  // namespace

Store::Store(const Variables& variables)
    : variables_(variables),
      rules_(Join(geteuid() == 0 ? kSiteConfigFolder : UserConfigFolder(variables), "rules")),
      entries_(GetStoreDirectory(variables)),
      lock_(entries_) {
  for (const std::string& name : FilesOfRules() + FileSystem().List(entries_))
    last_id_ = std::max(last_id_, IdIn(name));
}

Strings Store::FilesOfRules() const { return FileSystem().List(rules_); }

Strings Store::ListServingStores() const {
  Strings directories = {kRootStore};
  AddOnce(directories, entries_);
  return directories;
}

void Store::TakeSnapshot() {
  lock_.TakeSnapshot();
  snapshot_rollback_count_ = CountRollbacks();
}

absl::Status Store::WaitForCommit() const { return dlmend::WaitForCommit(ListServingStores()); }

off_t Store::CountRollbacks() const {
  off_t count = 0;
  for (const std::string& directory : ListServingStores())
    count += dlmend::CountRollbacks(directory);
  return count;
}

absl::Status Store::Lock(bool* has_waited) {
  if (!IsAbsolute(rules_) || !IsAbsolute(entries_))
    return absl::FailedPreconditionError("HOME is not set, so there is no place for a rule");
  if (absl::Status made = MakeFolder(entries_); !made.ok()) return made;
  if (absl::Status locked = lock_.Acquire(has_waited); !locked.ok()) return locked;
  // On each call, as a `dlmend fix` inside the job may have used IDs.
  // By the names of the files alone: a rule that cannot be read keeps its entry.
  std::set<int> complete;
  for (const std::string& name : FilesOfRules()) complete.insert(IdIn(name));
  if (!complete.empty()) last_id_ = std::max(last_id_, *complete.rbegin());
  FileSystem fs;
  for (const std::string& name : fs.List(entries_)) {
    const int id = IdIn(name);
    last_id_ = std::max(last_id_, id);
    std::error_code stays;
    if (id != 0 && !complete.contains(id) && fs.IsFile(Join(Join(entries_, name), kUnfinished)))
      std::filesystem::remove_all(Join(entries_, name), stays);
  }
  return absl::OkStatus();
}

std::vector<FixRule> Store::Rules() const {
  Machine machine(variables_, Machine::Knows::kNoMap);
  std::vector<FixRule> rules = RulesIn(machine, rules_);
  for (const std::string& warning : machine.warnings) Say("warning: " + warning);
  return rules;
}

std::map<int, std::string> Store::ListUnreadableRules(const std::vector<FixRule>& readable) const {
  std::map<int, std::string> files;
  for (const std::string& name : FilesOfRules()) {
    const std::string path = Join(rules_, name);
    if (name.ends_with(".toml") && IdIn(name) != 0 &&
        !std::ranges::contains(readable, path, &FixRule::file))
      files[IdIn(name)] = path;
  }
  return files;
}

FixRule Store::Begin(FixRule rule, bool has_entry) {
  rule.id = ++last_id_;
  rule.system = ThisSystem();
  rule.date = absl::FormatCivilTime(absl::CivilDay(absl::CivilSecond(1970) + time(nullptr)));
  if (has_entry) rule.entry = Join(entries_, Cat(rule.id));
  return rule;
}

absl::Status MakeEntry(const FixRule& rule) {
  const absl::Status made = MakeFolder(rule.entry);
  return made.ok() ? ReplaceFile(Join(rule.entry, kUnfinished), "") : made;
}

absl::Status Store::Commit(FixRule& rule) const {
  const std::string path = Join(rules_, FileNameOf(rule));
  const std::string text = TextOf(rule);
  if (!ParseRule(text, path).ok())
    return absl::InvalidArgumentError("a rule cannot hold a path that is not UTF-8");
  absl::Status status = MakeFolder(rules_);
  if (!rule.entry.empty()) SyncFileSystemOf(rule.entry);
  if (status.ok()) status = ReplaceFile(path, text);
  if (!status.ok()) return status;
  rule.file = path;
  if (!rule.entry.empty()) unlink(Join(rule.entry, kUnfinished).c_str());
  shim::RemoveMarkers(shim::Environment(environ), shim::Marker::kHealthyStart);
  return status;
}

absl::Status Store::Remove(const FixRule& rule) const {
  // The rule's word for it could be any folder.
  const std::string entry = Join(entries_, Cat(rule.id));
  const bool has_entry = rule.entry == entry && FileSystem().IsDirectory(entry);
  if (has_entry) ReplaceFile(Join(entry, kUnfinished), "").IgnoreError();
  std::error_code error;
  if (!rule.file.empty()) std::filesystem::remove(rule.file, error);
  if (!error && has_entry) std::filesystem::remove_all(entry, error);
  if (!rule.file.empty()) lock_.RecordRollback();
  rmdir(rules_.c_str());  // while it is there, every probe asks the resolver
  return error ? absl::InternalError(Cat("cannot remove rule ", rule.id, ": ", error.message()))
               : absl::OkStatus();
}

}  // namespace dlmend
