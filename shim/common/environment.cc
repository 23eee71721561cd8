#include "shim/common/environment.h"

#include <sys/utsname.h>

namespace dlmend::shim {
namespace {

// In one piece, so that a process's start touches one page.
struct {
  char* entries[48];  // ends with null
  char text[3072];
} start_settings;

bool IsSetting(const char* entry) {
  switch (entry[0]) {
    case 'D':
      return StartsWith(entry, "DLMEND_") && std::strchr(entry, '=') != nullptr;
    case 'H':
      return ValueIn(entry, "HOME") != nullptr;
    case 'X':
      return ValueIn(entry, "XDG_CONFIG_HOME") != nullptr;
    default:
      return false;
  }
}

// getpwuid would load NSS modules, which neither a static program nor a child of vfork can do.
bool AppendLocalUser(uint64_t uid, Buffer& out) {
  Buffer text;
  AppendFile("/etc/passwd", size_t{4} << 20, text);
  Buffer digits;
  digits << uid;
  for (std::string_view rest = text.view(); !rest.empty();) {
    std::string_view line = TakeUntil(rest, '\n');
    const std::string_view name = TakeUntil(line, ':');
    TakeUntil(line, ':');
    if (name.empty() || TakeUntil(line, ':') != digits.view()) continue;
    out << name;
    return true;
  }
  return false;
}

std::string_view FirstSet(const Environment& environment,
                          std::initializer_list<std::string_view> names) {
  for (const std::string_view name : names) {
    if (const std::string_view value = environment.Get(name); !value.empty()) return value;
  }
  return "";
}

}  // namespace

const char* ValueIn(const char* entry, std::string_view name) {
  for (const char c : name) {
    if (*entry++ != c) return nullptr;
  }
  return *entry == '=' ? entry + 1 : nullptr;
}

bool IsUndoEntry(std::string_view entry) {
  const std::string_view name = TakeUntil(entry, '=');
  return StartsWith(name, protocol::kEditedPrefix) || StartsWith(name, protocol::kRestorePrefix) ||
         name == protocol::kSearchVariable || name == protocol::kStoreRootsVariable;
}

void PutUndoEdits(char* const* entries, Buffer& message) {
  const Environment environment(entries);
  for (; *entries != nullptr; ++entries) {
    std::string_view rest = *entries;
    if (!IsUndoEntry(rest)) continue;
    const bool is_edit = RemovePrefix(rest, protocol::kEditedPrefix);
    const std::string_view name = TakeUntil(rest, '=');
    const std::string_view edited = rest;
    rest = *entries;
    protocol::Put(message, protocol::Tag::kVariable, TakeUntil(rest, '='));
    if (!is_edit) continue;

    // Other libraries' constructors have run by now, and what they did to the variable stays.
    Buffer restore;
    const char* users = environment.Find((restore << protocol::kRestorePrefix << name).view());
    const char* found = environment.Find(name);
    const std::string_view now = found != nullptr ? found : "";
    const size_t at = now.find(edited);
    if (at == std::string_view::npos) continue;
    std::string_view before(now.data(), at);
    std::string_view after = now;
    after.remove_prefix(at + edited.size());
    const std::string_view middle = users != nullptr ? users : "";
    // An empty entry would mean the working directory.
    if (middle.empty() && !RemovePrefix(after, ":") && before.ends_with(':'))
      before.remove_suffix(1);
    Buffer edit;
    edit << name;
    if (users != nullptr || now != edited) {
      edit << "=" << before << middle << (edited.empty() && !after.empty() ? ":" : "") << after;
    }
    protocol::Put(message, protocol::Tag::kVariable, edit.view());
  }
}

void KeepStartSettings(char* const* entries) {
  size_t count = 0;
  size_t used = 0;
  for (; entries != nullptr && *entries != nullptr; ++entries) {
    if (!IsSetting(*entries) || count + 1 == std::size(start_settings.entries)) continue;
    char* kept = *entries;  // one that does not fit outlasts clearenv, if not a new title
    if (const size_t size = std::strlen(kept) + 1; used + size <= sizeof start_settings.text) {
      kept = static_cast<char*>(std::memcpy(start_settings.text + used, kept, size));
      used += size;
    }
    start_settings.entries[count++] = kept;
  }
}

char* const* StartSettings() { return start_settings.entries; }

const char* Environment::FindIn(char* const* entries, std::string_view name) {
  for (; entries != nullptr && *entries != nullptr; ++entries) {
    if (const char* value = ValueIn(*entries, name)) return value;
  }
  return nullptr;
}

const char* Environment::Find(std::string_view name) const {
  const char* value = FindIn(entries_, name);
  return value != nullptr ? value : FindIn(StartSettings(), name);
}

std::string_view Environment::Get(std::string_view name) const {
  const char* found = Find(name);
  std::string_view value = found != nullptr ? found : "";
  const auto is_space = [](char c) { return c == ' ' || (c >= '\t' && c <= '\r'); };
  while (!value.empty() && is_space(value.front())) value.remove_prefix(1);
  while (!value.empty() && is_space(value.back())) value.remove_suffix(1);
  return value;
}

int64_t Environment::TimeoutMs() const {
  const int64_t given = protocol::TimeoutMs(Get("DLMEND_TIMEOUT"));
  return given != 0 ? given : protocol::kDefaultTimeoutMs;
}

uint64_t Environment::HashOfSettings() const {
  uint64_t sum = 0;  // shells reorder their variables
  ForEach([&](const char* entry) {
    if (!IsSetting(entry)) return;
    const bool names_a_run = ValueIn(entry, protocol::kRunVariable) != nullptr;
    sum += Hash(names_a_run ? protocol::kRunVariable : entry);
  });
  return sum;
}

std::string_view Environment::Rank() const {
  // Launchers nest, torchrun inside mpirun inside srun, and each leaves its variable set.
  for (const char* variable : {"RANK", "HOROVOD_RANK", "OMPI_COMM_WORLD_RANK", "PMI_RANK",
                               "PMIX_RANK", "PALS_RANKID", "SLURM_PROCID"}) {
    const std::string_view value = Get(variable);
    if (!value.empty() && value.size() <= 9 &&
        value.find_first_not_of("0123456789") == std::string_view::npos) {
      return value;
    }
  }
  return "";
}

std::string_view Environment::SchedulersJob() const {
  return FirstSet(*this, {"SLURM_JOB_ID", "SLURM_JOBID", "PBS_JOBID", "LSB_JOBID"});
}

void Environment::AppendJob(Buffer& out) const {
  if (!SchedulersJob().empty()) {
    out << SchedulersJob();
  } else if (!Get("KUBERNETES_SERVICE_HOST").empty()) {
    const std::string_view pod = FirstSet(*this, {"POD_NAME", "HOSTNAME"});
    out << pod;
    if (pod.empty()) AppendHost(out);
  }
}

void Environment::AppendUser(Buffer& out) const {
  const auto uid = static_cast<uint64_t>(syscall(SYS_geteuid));
  if (AppendLocalUser(uid, out)) return;
  const std::string_view name = FirstSet(*this, {"SLURM_JOB_USER", "USER", "LOGNAME"});
  out << name;
  if (name.empty()) out << uid;
}

void AppendHost(Buffer& out) {
  utsname names{};
  syscall(SYS_uname, &names);
  out << names.nodename;
}

}  // namespace dlmend::shim
