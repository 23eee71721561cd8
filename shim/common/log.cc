#include "shim/common/log.h"

#include <atomic>
#include <cerrno>

#include "shim/common/standard_error.h"
#include "shim/common/state.h"

namespace dlmend::shim {
namespace {

using protocol::Tag;

bool IsControl(char c) { return static_cast<unsigned char>(c) < ' ' || c == '\x7f'; }

// The resolver's text is already safe. This is for what the shim quotes itself.
void AppendPrintable(Buffer& out, std::string_view text) {
  for (const char& c : text) out.append(IsControl(c) ? "?" : &c, 1);
}

// A job's name is anyone's text, and must not lead out of the directory of logs.
void AppendAsFileName(Buffer& path, std::string_view value) {
  constexpr size_t kLongest = 100;
  if (value.empty()) value = "none";
  for (size_t i = 0; i < value.size() && i < kLongest; ++i) {
    const char c = value[i];
    path.append(c == '/' || c == ' ' || IsControl(c) || (c == '.' && i == 0) ? "_" : &c, 1);
  }
}

void ExpandFileName(const Environment& environment, std::string_view pattern, Buffer& path) {
  for (size_t i = 0; i < pattern.size(); ++i) {
    const char code = pattern[i] == '%' && i + 1 < pattern.size() ? pattern[i + 1] : '\0';
    Buffer value;
    // clang-format off
    switch (code) {
      case 'h': AppendHost(value); break;
      case 'j': environment.AppendJob(value); break;
      case 'p': value << static_cast<uint64_t>(syscall(SYS_getpid)); break;
      case 'r': value << environment.Rank(); break;
      case 'u': environment.AppendUser(value); break;
      case '%': value << "%"; break;
      default: path.append(&pattern[i], 1); continue;
    }
    // clang-format on
    AppendAsFileName(path, value.view());
    ++i;
  }
}

// A log names programs and paths, so it is for its user alone. A site lets one group read by making
// the directory set-gid. Where that is how the group's members get to write, they are the others.
mode_t PrivateModeIn(std::string_view directory) {
  Buffer path;
  struct stat status{};
  const bool has_readers = Stat((path << directory << ".").c_str(), status) &&
                           (status.st_mode & S_ISGID) != 0 &&
                           (status.st_mode & (S_IWGRP | S_IWOTH)) != S_IWGRP;
  return has_readers ? 0750 : 0700;
}

// In a shared directory, anyone may have left a file or a link under another user's name.
bool IsPlanted(const Buffer& path) {
  constexpr uid_t kSquashedRoot = 65534;
  struct stat status{};
  return Stat(path.c_str(), status, AT_SYMLINK_NOFOLLOW) && status.st_uid != 0 &&
         status.st_uid != kSquashedRoot && status.st_uid != syscall(SYS_geteuid);
}

long OpenLog(Buffer& path, bool is_per_user) {
  if (!path.ok()) return -1;
  if (is_per_user && IsPlanted(path)) {
    errno = EPERM;
    return -1;
  }
  const auto open = [&] {
    // O_NONBLOCK: a FIFO that nobody reads must not hang the program.
    return syscall(SYS_openat, AT_FDCWD, path.c_str(),
                   O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC | O_NOCTTY | O_NONBLOCK,
                   PrivateModeIn(DirectoryOf(path.view())) & 0666);
  };
  if (const long fd = open(); fd >= 0 || errno != ENOENT) return fd;
  MakeDirectoriesFor(path, PrivateModeIn);
  return open();
}

// On failure, and only the first time, `complaint` gets a line that says why.
bool AppendToFile(std::string_view variable, std::string_view pattern, Buffer& path,
                  std::string_view record, std::atomic<bool>& complained, Buffer& complaint) {
  const Descriptor file(OpenLog(path, pattern.contains("%u")));
  if (file.get() >= 0 && WriteQuietly(file.get(), record)) return true;
  const int cause = errno;
  if (!complained.exchange(true)) {
    complaint << "warning: " << variable << ": cannot write to ";
    AppendPrintable(complaint, path.view());
    AppendError(complaint << ": ", cause);
    complaint << "\n";
  }
  return false;
}

void AppendLines(const Environment& environment, std::string_view lines, Buffer& record) {
  Buffer prefix;
  AppendHost(prefix << "dlmend[");
  if (!environment.Rank().empty()) prefix << " rank " << environment.Rank();
  prefix << "]: ";
  while (!lines.empty()) {
    AppendPrintable(record, prefix.view());
    AppendPrintable(record, TakeUntil(lines, '\n'));
    record << "\n";
  }
}

// Names the processes that share what has been said; empty if this one is on its own.
void AppendJobAndStep(const Environment& environment, Buffer& job) {
  const std::string_view run = environment.Get(protocol::kRunVariable);
  const std::string_view step = environment.Get("SLURM_STEP_ID");
  // Someone at a terminal may repeat a command within one step, and should hear it each time.
  if (environment.SchedulersJob().empty() || ErrorsGoToATerminal()) {
    job << run;
    return;
  }
  // Each rank of a step may have a `dlmend run` of its own.
  job << environment.SchedulersJob() << "." << (step.empty() ? run : step) << "."
      << environment.Get("SLURM_RESTART_COUNT") << "." << environment.Get("LSB_JOBINDEX");
}

bool IsNewToTheJob(const Environment& environment, std::string_view lines, std::string_view file) {
  Buffer job;
  AppendJobAndStep(environment, job);
  if (job.size() == 0) return true;
  // DLMEND_STATE may be shared with other nodes or containers.
  AppendHost(job << "\n" << environment.Get("HOME") << "\n");
  return AddMarker(environment, Marker::kPrinted, Hash(lines, Hash(file, Hash(job.view()))));
}

std::string_view SettingOr(const Environment& environment, std::string_view name,
                           std::string_view site_default) {
  const std::string_view value = environment.Get(name);
  return value.empty() ? site_default : value;
}

}  // namespace

Log::Log(const Environment& environment, const protocol::Reply& reply)
    : environment_(environment),
      text_destination_(SettingOr(environment, "DLMEND_LOG", reply.Get(Tag::kTextLog))),
      json_destination_(SettingOr(environment, "DLMEND_JSON", reply.Get(Tag::kJsonLog))) {}

void Log::Text(std::string_view lines) const {
  static std::atomic<bool> complained;
  if (lines.empty() || protocol::IsOneOf(text_destination_, {"off"})) return;
  Buffer path;
  if (!protocol::IsOneOf(text_destination_, {"stderr"})) {
    ExpandFileName(environment_, text_destination_, path);
  }
  if (path.size() == 0 && !ErrorsAreHeard(environment_))
    return;  // leave it to a process that is heard
  Buffer record;
  AppendLines(environment_, lines, record);
  if (!record.ok() || !IsNewToTheJob(environment_, lines, path.view())) return;
  if (path.size() != 0) {
    Buffer complaint;
    if (AppendToFile("DLMEND_LOG", text_destination_, path, record.view(), complained, complaint))
      return;
    AppendLines(environment_, complaint.view(), record);
  }
  if (ErrorsAreHeard(environment_)) WriteToStandardError(record.view());
}

void Log::Notice(std::string_view lines) const {
  Buffer identity;
  identity << "-" << IdentityOfDescriptor(STDERR_FILENO);
  if (!protocol::IsOneOf(text_destination_, {"", "stderr"}) ||
      environment_.Get(protocol::kRunVariable).ends_with(identity.view())) {
    Text(lines);
  }
}

void Log::Json(std::string_view line) const {
  static std::atomic<bool> complained;
  if (line.empty() || protocol::IsOneOf(json_destination_, {"", "off"})) return;
  Buffer path;
  ExpandFileName(environment_, json_destination_, path);
  Buffer complaint;
  if (AppendToFile("DLMEND_JSON", json_destination_, path, line, complained, complaint)) return;
  Text(complaint.view());
}

void Log::Records(const protocol::Reply& reply) const {
  reply.ForEach(Tag::kWarnings, [&](std::string_view lines) { Text(lines); });
  reply.ForEach(Tag::kNotice, [&](std::string_view lines) { Notice(lines); });
  reply.ForEach(Tag::kText, [&](std::string_view lines) { Text(lines); });
  reply.ForEach(Tag::kJson, [&](std::string_view line) { Json(line); });
}

}  // namespace dlmend::shim
