// What the shim and the resolver say to each other. It is private to one release, and nothing
// here may need libstdc++ at run time.
//
// A message is a run of fields: a tag byte, a 32-bit length, and that many bytes. Numbers are
// decimal text. A message begins with kVersion and finishes with kEnd, so a reader can tell a whole
// message from the last words of a resolver that was killed.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <initializer_list>
#include <optional>
#include <string_view>

namespace dlmend::protocol {

inline constexpr std::string_view kGreeting = "dlmend protocol 4";
inline constexpr const char* kResolveArgument = "--resolve";
inline constexpr const char* kListArgument = "--list-libraries";
inline constexpr size_t kMaxReplyBytes = size_t{4} << 20;

// A start is repaired through variables that ld.so reads once. These tell the new process's shim
// what to do about them, and it removes them, so that its children see the user's own.
inline constexpr std::string_view kEditedPrefix = "DLMEND_EDITED_";    // + NAME=the value for ld.so
inline constexpr std::string_view kRestorePrefix = "DLMEND_RESTORE_";  // + NAME=the user's, if any
inline constexpr std::string_view kSearchVariable = "DLMEND_SEARCH";   // as Tag::kSearch
// The rules that give the process a newer C++ runtime. The first line has the symbols of a static
// runtime, each followed by a colon. Each other line has a rule's id, a space and its file.
inline constexpr std::string_view kRuntimeRulesVariable = "DLMEND_RUNTIME_RULES";
// The values of Tag::kStoreRoot, one in each line.
inline constexpr std::string_view kStoreRootsVariable = "DLMEND_STORE_ROOTS";

// `dlmend run` sets these for the whole job. The value of the first is unique to that run, and ends
// with the identity of its standard error.
inline constexpr std::string_view kRunVariable = "DLMEND_RUN";
// The command of the outermost `dlmend run`, as a shell would take it; empty if it has arguments.
inline constexpr std::string_view kCommandVariable = "DLMEND_COMMAND";
// The families whose search paths a program is to get if it uses them.
inline constexpr std::string_view kStacksVariable = "DLMEND_STACKS";
// The entries of LD_LIBRARY_PATH and PYTHONPATH that are not the user's.
inline constexpr std::string_view kAddedVariable = "DLMEND_ADDED";
// Those of them that are only for programs that read the variable, and not for ld.so.
inline constexpr std::string_view kListedVariable = "DLMEND_LISTED";
// Under a parent, such as --retry, its private directory. The job's failures go into kJournalFile
// there. The resolver applies the files that the parent has named "edits-ANYTHING".
inline constexpr std::string_view kJournalFile = "journal";
inline constexpr std::string_view kRetryVariable = "DLMEND_RETRY";
// The number of the try. As a setting that has changed, it makes every start be planned afresh.
inline constexpr std::string_view kTryVariable = "DLMEND_TRY";
// Under `dlmend fix`, the file that gets the names of successful loads, each followed by a NUL.
inline constexpr std::string_view kLoadTraceVariable = "DLMEND_LOAD_TRACE";

enum class Tag : uint8_t {
  kVersion = 1,
  kEnd,

  // Any request. Lists repeat their tag.
  kName,      // dlopen's first argument, or the file that is about to be executed
  kVariable,  // list: NAME=VALUE. For a start, the child's, and in its reply those to set
  kArgument,  // list: the first few of argv, from argv[0]
  kPid,
  kRank,
  kUser,
  kJob,  // the scheduler's job or the pod; empty if there is none

  // A request about a start.
  kStart,  // flag
  kRun,    // flag: it is the command of `dlmend run`, whose whole job is to be prepared. Its name
           // may be bare, as preparing can lengthen PATH

  // A request about a failed dlopen.
  kMode,           // its second argument
  kError,          // glibc's text
  kBridgeError,    // glibc's text for a plan that it refused
  kLookup,         // flag: it was no dlopen. ctypes.util.find_library has found no such name
  kForked,         // flag: the process may well end in _exit
  kBeside,         // list: the call has not been made, and its caller came from these directories
  kCaller,         // the object that called dlopen; empty for the program
  kCallerRpath,    // list: searched before LD_LIBRARY_PATH, for this caller
  kCallerRunpath,  // list: searched after it
  kCallerHasRunpath,  // flag
  kProgramRpath,      // list
  kLibraryPath,       // list: LD_LIBRARY_PATH as ld.so read it
  kDefaultDirectory,  // list; absent, like all the search paths, for a probe that is told at exit
  kObject,            // list: a loaded object; the next three tags describe the latest one
  kSoname,
  kLocal,     // flag: it is outside the global scope
  kLeftOver,  // flag: it appeared during the failed call
  kNeeded,    // list: every DT_NEEDED of the loaded objects
  kProgram,
  kInvokedAs,  // list: AT_EXECFN and argv[0]
  kStartDirectory,
  kStartPythonPath,  // PYTHONPATH as the process started with it
  kGlibcMinor,

  // A request as the process exits with a failure. A journal is a run of kFailure.
  kExiting,   // flag
  kFailure,   // list: a whole earlier request, of this process or of a worker, oldest first
  kMappings,  // /proc/self/maps
  // In such an earlier request.
  kSpeaker,      // the process that is to speak of it
  kTime,         // by CoarseNowMs
  kOutputInode,  // of standard output, if it is a regular file
  kOutputSize,
  kOvertaken,  // flag: a later load has failed in another way
  kExited,     // in place of a failure: the process has exited, with this status

  // Any reply.
  kNothingWrong,  // flag: the load ought to work as things stand, or the start needs nothing
  kText,          // list: a record for the text log
  kNotice,        // list: the same, of a change that may not have been needed
  kJson,          // list: a record for the JSON log
  kWarnings,      // about settings and maps
  kTextLog,       // the map's default for DLMEND_LOG, if it has one
  kJsonLog,       // and for DLMEND_JSON
  kDisable,       // flag: ask nothing more, as the mode is off or the loader's state is damaged

  // A reply about a start.
  kOnlyHere,  // flag, with kNothingWrong: it may be otherwise in another working directory

  // A reply about a failed dlopen.
  kBridge,       // an ELF image that loads the plan
  kFile,         // list: a FileStamp, the SONAME, a NUL, the path
  kOpenInstead,  // the real file of an alias
  // How the load's members search when they call dlopen. The first line has the repair's
  // directories. Each other has a member's path, and ";" and its RPATH unless it has a RUNPATH.
  kSearch,
  kAskAtExit,         // flag: if the process exits with a failure, send it as a kFailure
  kJsonAtExit,        // a record for the JSON log, if the process lives to exit
  kEndProcess,        // flag: DLMEND_STRICT forbids going on
  kRememberMiss,      // flag: nothing can serve this bare name to this caller
  kClaimed,           // list: patterns of the bare names that are worth asking about
  kOptional,          // list: patterns of names that are not, even if claimed
  kOnlyClaimedNames,  // flag: this caller can be served claimed names only
  kStoreRoot,         // list: the store's directories whose libraries need file redirection

  // A dlopen under a rule for a newer C++ runtime.
  kRuntimeRules,  // as kRuntimeRulesVariable. In a reply, those that the repair brings
  kBeforeCall,    // flag, in a request: the call has not been made
  kRefusal,       // in its reply: the call is to fail, with this text for dlerror
};

// A file as it was when it was verified.
struct FileStamp {
  uint64_t device = 0;
  uint64_t inode = 0;
  int64_t size = 0;
  int64_t changed_seconds = 0;
  int64_t changed_nanoseconds = 0;

  template <typename Stat>
  static FileStamp Of(const Stat& status) {
    return {status.st_dev, status.st_ino, status.st_size, status.st_ctim.tv_sec,
            status.st_ctim.tv_nsec};
  }
  bool operator==(const FileStamp&) const = default;
};

// `out` is anything with append(const char*, size_t).
template <typename Out>
void Put(Out& out, Tag tag, std::string_view value = "") {
  const auto size = static_cast<uint32_t>(value.size());
  char header[1 + sizeof size] = {static_cast<char>(tag)};
  std::memcpy(header + 1, &size, sizeof size);
  out.append(header, sizeof header);
  out.append(value.data(), value.size());
}

struct Field {
  Tag tag = Tag::kEnd;
  std::string_view value;
};

// Takes the next field off the front of `rest`. False at the end, or if the field is cut short.
inline bool Take(std::string_view& rest, Field& field) {
  uint32_t size = 0;
  constexpr size_t kHeader = 1 + sizeof size;
  if (rest.size() < kHeader) return false;
  std::memcpy(&size, rest.data() + 1, sizeof size);
  if (size > rest.size() - kHeader) return false;
  field = {static_cast<Tag>(rest[0]), {rest.data() + kHeader, size}};
  rest.remove_prefix(kHeader + size);
  return true;
}

inline bool IsWhole(std::string_view message) {
  Field field;
  if (!Take(message, field) || field.tag != Tag::kVersion || field.value != kGreeting) return false;
  while (Take(message, field)) {
    if (field.tag == Tag::kEnd) return message.empty();
  }
  return false;
}

// A view of the resolver's answer.
class Reply {
 public:
  Reply() = default;
  explicit Reply(std::string_view message) : message_(message) {}

  // Calls `visit` with the value of each field that has this tag.
  template <typename Visit>
  void ForEach(Tag tag, Visit visit) const {
    std::string_view rest = message_;
    for (Field field; Take(rest, field);) {
      if (field.tag == tag) visit(field.value);
    }
  }

  std::string_view Get(Tag tag) const {
    std::string_view last;
    ForEach(tag, [&](std::string_view value) { last = value; });
    return last;
  }
  bool Has(Tag tag) const { return Get(tag).data() != nullptr; }

  struct File {
    FileStamp stamp;
    std::string_view soname;
    const char* path;
  };

  // Whether `test` holds for every file that the plan would map. A malformed entry fails.
  template <typename Test>
  bool EveryFile(Test test) const {
    bool holds = true;
    ForEach(Tag::kFile, [&](std::string_view value) {
      File file{};
      holds = holds && value.size() > sizeof file.stamp && value.back() == '\0';
      if (!holds) return;
      std::memcpy(static_cast<void*>(&file.stamp), value.data(), sizeof file.stamp);
      value.remove_prefix(sizeof file.stamp);
      file.soname = value.data();
      file.path = value.data() + file.soname.size() + 1;
      holds = file.soname.size() + 1 < value.size() && test(file);
    });
    return holds;
  }

 private:
  std::string_view message_;
};

// Whether a setting is one of these lower-case words, in any letter case.
inline bool IsOneOf(std::string_view setting, std::initializer_list<std::string_view> words) {
  for (const std::string_view word : words) {
    bool same = setting.size() == word.size();
    for (size_t i = 0; same && i < word.size(); ++i) {
      const char c = setting[i];
      same = (c >= 'A' && c <= 'Z' ? c - 'A' + 'a' : c) == word[i];
    }
    if (same) return true;
  }
  return false;
}

inline bool MeansOn(std::string_view setting) {
  return IsOneOf(setting, {"on", "1", "true", "yes"});
}
inline bool MeansOff(std::string_view setting) {
  return IsOneOf(setting, {"off", "0", "false", "no"});
}

enum class Mode : uint8_t { kRepair, kReport, kOff };

// DLMEND_MODE, without white space. Nothing for an unknown word, or for none.
inline std::optional<Mode> ParseMode(std::string_view setting) {
  if (MeansOn(setting) || IsOneOf(setting, {"repair"})) return Mode::kRepair;
  if (IsOneOf(setting, {"report"})) return Mode::kReport;
  if (MeansOff(setting)) return Mode::kOff;
  return std::nullopt;
}

inline constexpr int64_t kDefaultTimeoutMs = 30'000;

// DLMEND_TIMEOUT, which the shim obeys and the resolver checks. Zero if it is not a positive number
// of seconds, up to a day.
inline int64_t TimeoutMs(std::string_view seconds) {
  constexpr int64_t kDayMs = 86'400'000;
  int64_t total = 0;
  int64_t fraction_unit = 0;
  bool in_fraction = false;
  for (const char c : seconds) {
    if (c == '.' && !in_fraction) {
      in_fraction = true;
      fraction_unit = 100;
    } else if (c < '0' || c > '9' || total > kDayMs) {
      return 0;
    } else if (in_fraction) {
      total += (c - '0') * fraction_unit;
      fraction_unit /= 10;
    } else {
      total = total * 10 + (c - '0') * int64_t{1000};
    }
  }
  return total <= kDayMs ? total : 0;
}

}  // namespace dlmend::protocol
