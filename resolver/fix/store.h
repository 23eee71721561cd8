// This user's rules, and the folders that they serve from. An entry is used only through its rule,
// which is written last and removed first, so an entry is complete or absent.
#pragma once

#include "resolver/fix/store_lock.h"
#include "resolver/places/fix_rules.h"

namespace dlmend {

class Store {
 public:
  // Root's serves every user, since an image often runs as another.
  explicit Store(const Variables& variables);
  Store(const Store&) = delete;
  Store& operator=(const Store&) = delete;

  // Before any change. It waits for another `dlmend fix`, and removes what a killed one has left.
  // `has_waited` says that things may have changed since TakeSnapshot.
  absl::Status Lock(bool* has_waited = nullptr);
  // Before each run.
  void TakeSnapshot();
  // These two cover all steps that serve this user: root's too.
  absl::Status WaitForCommit() const;
  off_t CountRollbacksSinceSnapshot() const { return CountRollbacks() - snapshot_rollback_count_; }

  std::vector<FixRule> Rules() const;
  // The rule files that are not among `readable`, by their ids.
  std::map<int, std::string> ListUnreadableRules(const std::vector<FixRule>& readable) const;
  std::string GetEntryPath(int id) const { return Join(entries_, Cat(id)); }
  // With a number, a date and a folder, which is not made.
  FixRule Begin(FixRule rule, bool has_entry);
  // From now on it serves.
  absl::Status Commit(FixRule& rule) const;
  absl::Status Remove(const FixRule& rule) const;

 private:
  Strings FilesOfRules() const;
  Strings ListServingStores() const;
  off_t CountRollbacks() const;

  const Variables variables_;
  std::string rules_;
  std::string entries_;
  StoreLock lock_;
  off_t snapshot_rollback_count_ = 0;
  int last_id_ = 0;
};

absl::Status MakeEntry(const FixRule& rule);

// Where a manager's step keeps its record and the files that it replaced.
inline std::string GetTransactionDirectory(const FixRule& rule) {
  return Join(rule.entry, "transaction");
}
// Where a rollback leaves the files that it displaces. Nothing deletes them.
inline std::string GetBackupRoot(const FixRule& rule) {
  return Join(Dirname(Dirname(rule.entry)), "backups");
}

}  // namespace dlmend
