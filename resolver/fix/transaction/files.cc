#include "resolver/fix/transaction/files.h"

#include <fcntl.h>
#include <pthread.h>
#include <unistd.h>

#include <deque>
#include <filesystem>
#include <fstream>

#include "resolver/base/file_system.h"
#include "resolver/base/strings.h"

namespace dlmend {
namespace {

constexpr int64_t kNanosecondsPerSecond = 1'000'000'000;
constexpr size_t kMaxTransactionBytes = size_t{2} << 30;
constexpr std::string_view kTableHeader = "dlmend-transaction 1";
constexpr std::string_view kEndOfRow = "\n";

[[noreturn]] void ThrowFileError(const std::string& path) {
  throw std::filesystem::filesystem_error("", path, {errno, std::generic_category()});
}

}  // namespace

bool FileState::Matches(const FileState& recorded) const {
  const int64_t whole_seconds = recorded.mtime_ns - recorded.mtime_ns % kNanosecondsPerSecond;
  return mode == recorded.mode && size == recorded.size &&
         (mtime_ns == recorded.mtime_ns || mtime_ns == whole_seconds);
}

FileState ReadFileState(const std::string& path) {
  struct statx status{};
  if (statx(AT_FDCWD, path.c_str(), AT_SYMLINK_NOFOLLOW, STATX_BASIC_STATS | STATX_BTIME,
            &status) != 0)
    return {};
  if (S_ISDIR(status.stx_mode)) return {status.stx_mode, status.stx_uid, status.stx_gid};
  const auto to_ns = [](const statx_timestamp& time) {
    return time.tv_sec * kNanosecondsPerSecond + time.tv_nsec;
  };
  return {status.stx_mode,         status.stx_uid,
          status.stx_gid,          static_cast<int64_t>(status.stx_size),
          to_ns(status.stx_mtime), status.stx_ino ^ static_cast<uint64_t>(to_ns(status.stx_btime))};
}

bool HasSameContent(const std::string& one, const std::string& other) {
  const FileState first = ReadFileState(one);
  const FileState second = ReadFileState(other);
  if (!first.is_file() || first.mode != second.mode || first.size != second.size) return false;
  if (S_ISLNK(first.mode))
    return std::filesystem::read_symlink(one) == std::filesystem::read_symlink(other);
  std::ifstream streams[] = {std::ifstream(one), std::ifstream(other)};
  using Bytes = std::istreambuf_iterator<char>;
  return streams[0] && streams[1] &&
         std::equal(Bytes(streams[0]), Bytes(), Bytes(streams[1]), Bytes());
}

void CopyFile(const std::string& from, const std::string& to) {
  struct stat status{};
  if (lstat(from.c_str(), &status) != 0) ThrowFileError(from);
  std::filesystem::copy(from, to, std::filesystem::copy_options::copy_symlinks);
  // Only root may give a file away, and that clears its set-id bits.
  if (lchown(to.c_str(), status.st_uid, status.st_gid) == 0 && !S_ISLNK(status.st_mode))
    chmod(to.c_str(), status.st_mode);
  const timespec times[] = {status.st_atim, status.st_mtim};
  if (utimensat(AT_FDCWD, to.c_str(), times, AT_SYMLINK_NOFOLLOW) != 0) ThrowFileError(to);
}

void LinkOrCopyFile(const std::string& from, const std::string& to) {
  if (linkat(AT_FDCWD, from.c_str(), AT_FDCWD, to.c_str(), 0) != 0) CopyFile(from, to);
}

void CreatePrivateDirectory(const std::string& path) {
  if (mkdir(path.c_str(), S_IRWXU) != 0 && errno != EEXIST) ThrowFileError(path);
}

// Not std::thread: a libstdc++ that was built for an old glibc refers to pthreads weakly, and those
// references are null in a static program.
void RunInParallel(size_t count, absl::FunctionRef<void(size_t index)> body) {
  constexpr size_t kWorkerCount = 4;
  struct Worker {
    absl::FunctionRef<void(size_t)> body;
    size_t first_index;
    size_t count;
    std::exception_ptr error;
  };
  constexpr auto kRunWorker = [](void* argument) -> void* {
    Worker& worker = *static_cast<Worker*>(argument);
    try {
      for (size_t index = worker.first_index; index < worker.count; index += kWorkerCount)
        worker.body(index);
    } catch (...) {
      worker.error = std::current_exception();
    }
    return nullptr;
  };
  std::deque<Worker> workers;
  std::vector<pthread_t> threads;
  for (size_t i = 0; i < kWorkerCount; ++i) {
    Worker& worker = workers.emplace_back(body, i, count);
    if (pthread_t thread{}; pthread_create(&thread, nullptr, kRunWorker, &worker) == 0)
      threads.push_back(thread);
    else
      kRunWorker(&worker);
  }
  for (const pthread_t thread : threads) pthread_join(thread, nullptr);
  for (const Worker& worker : workers) {
    if (worker.error) std::rethrow_exception(worker.error);
  }
}

absl::Status CatchFileError(absl::FunctionRef<void()> operation) {
  try {
    operation();
  } catch (const std::filesystem::filesystem_error& error) {
    const std::string& target = error.path2().native();
    return absl::UnavailableError(Cat(error.path1().native(), target.empty() ? "" : " to ", target,
                                      ": ", error.code().message()));
  }
  return absl::OkStatus();
}

TableWriter::TableWriter() { AddRow({Cat(kTableHeader)}); }

void TableWriter::AddRow(const Strings& fields) {
  for (const std::string& field : fields) bytes_.append(field).push_back('\0');
  bytes_.append(kEndOfRow).push_back('\0');
}

absl::Status TableWriter::Write(const std::string& path) const { return ReplaceFile(path, bytes_); }

absl::Status ReadTable(const std::string& path, absl::FunctionRef<bool(const Strings&)> add_row) {
  const absl::StatusOr<std::string> bytes = FileSystem::ReadFile(path, kMaxTransactionBytes);
  if (!bytes.ok())
    return absl::DataLossError(Cat("cannot read ", path, ": ", Message(bytes.status())));
  Strings row;
  size_t row_count = 0;
  for (const auto field : std::views::split(*bytes, '\0')) {
    if (std::string_view(field) != kEndOfRow) {
      row.emplace_back(std::string_view(field));
      continue;
    }
    if (row.empty() || !(row_count == 0 ? row.front() == kTableHeader : add_row(row))) break;
    ++row_count;
    row.clear();
  }
  // The last NUL leaves one empty field.
  if (row_count != 0 && row == Strings{""}) return absl::OkStatus();
  return absl::DataLossError(
      Cat(path, ": row ", row_count + 1, " is damaged, or is in a later release's format"));
}

std::string FormatFileState(const FileState& state) {
  return Cat(state.mode, " ", state.owner, " ", state.group, " ", state.size, " ", state.mtime_ns,
             " ", state.identity);
}

bool ParseFileState(const std::string& field, FileState* state) {
  const Strings numbers = Split(field, ' ');
  return numbers.size() == 6 && ParseNumber(numbers[0], &state->mode) &&
         ParseNumber(numbers[1], &state->owner) && ParseNumber(numbers[2], &state->group) &&
         ParseNumber(numbers[3], &state->size) && ParseNumber(numbers[4], &state->mtime_ns) &&
         ParseNumber(numbers[5], &state->identity);
}

}  // namespace dlmend
