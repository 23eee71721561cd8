#include "resolver/serve/request.h"

#include <dlfcn.h>

#include "shim/common/protocol.h"

namespace dlmend {
namespace {

using protocol::Tag;

// False for a field that has no place in a request.
bool Decode(const protocol::Field& field, ShimRequest& asked, int& mode) {
  Request& request = asked.request;
  Process& process = asked.process;
  const std::string_view text = field.value;
  LoadedObject* latest = process.objects.empty() ? nullptr : &process.objects.back();
  // clang-format off
  switch (field.tag) {
    case Tag::kVersion: case Tag::kEnd: return true;
    case Tag::kName: request.name = text; return true;
    case Tag::kVariable: process.variables.Define(text); return true;
    case Tag::kArgument: request.requester.arguments.emplace_back(text); return true;
    case Tag::kPid: return ParseNumber(text, &asked.writer.pid);
    case Tag::kRank: return text.empty() || ParseNumber(text, &asked.writer.rank.emplace());
    case Tag::kUser: asked.writer.user = text; return true;
    case Tag::kJob: asked.writer.job = text; return true;
    case Tag::kStart: request.kind = Request::kStart; return true;
    case Tag::kRun: asked.is_run = true; return true;
    case Tag::kMode: return ParseNumber(text, &mode);
    case Tag::kError: request.error = ParseDlerror(text); return true;
    case Tag::kBridgeError: request.refusal = ParseDlerror(text); return true;
    case Tag::kExiting: asked.is_exiting = true; return true;
    case Tag::kLookup: asked.is_lookup = true; return true;
    case Tag::kBeforeCall: asked.is_before_call = true; return true;
    case Tag::kRuntimeRules: process.variables.Define(Cat(protocol::kRuntimeRulesVariable, "=", text)); return true;
    case Tag::kForked: asked.is_forked = true; return true;
    case Tag::kOvertaken: asked.is_overtaken = true; return true;
    case Tag::kSpeaker: return true;
    case Tag::kTime: return ParseNumber(text, &asked.output_position.time_ms);
    case Tag::kOutputInode: return ParseNumber(text, &asked.output_position.inode);
    case Tag::kOutputSize: return ParseNumber(text, &asked.output_position.offset);
    case Tag::kExited: return ParseNumber(text, &asked.exited.emplace());
    case Tag::kMappings: asked.mappings = text; return true;
    case Tag::kBeside: request.beside.emplace_back(text); return IsAbsolute(text);
    case Tag::kCaller: request.requester.caller = text; return true;
    case Tag::kCallerRpath:
    case Tag::kCallerRunpath: request.caller_directories.emplace_back(text); return true;
    case Tag::kCallerHasRunpath: request.caller_has_runpath = true; return true;
    case Tag::kProgramRpath: process.program_rpath.emplace_back(text); return true;
    case Tag::kLibraryPath: process.library_path.emplace_back(text); return true;
    case Tag::kDefaultDirectory: process.default_directories.emplace_back(text); return IsAbsolute(text);
    case Tag::kObject: process.objects.push_back({std::string(text)}); return true;
    case Tag::kSoname: if (latest != nullptr) latest->soname = text; return latest != nullptr;
    case Tag::kLocal: if (latest != nullptr) latest->global = false; return latest != nullptr;
    case Tag::kLeftOver: if (latest != nullptr) latest->left_over = true; return latest != nullptr;
    case Tag::kNeeded: process.needed.emplace_back(text); return true;
    case Tag::kProgram: process.program = text; return true;
    case Tag::kInvokedAs: request.requester.invoked_as.emplace_back(text); return true;
    case Tag::kStartDirectory: request.requester.start_directory = text; return true;
    case Tag::kStartPythonPath: request.requester.start_python_path = text; return true;
    case Tag::kGlibcMinor: return ParseNumber(text, &process.glibc_minor);
    default: return false;
  }
  // clang-format on
}

// The shim sends paths as the process spelled them, perhaps in a directory that it has left.
void MakePathsAbsolute(ShimRequest& asked, FileSystem& fs) {
  Requester& requester = asked.request.requester;
  Process& process = asked.process;
  const auto from_start = [&](const std::string& path) {
    const std::string& start = requester.start_directory;
    return IsAbsolute(path) || start.empty() ? path : Join(start, path);
  };
  const auto locate = [&](std::string& path) {
    if (!IsBareName(path) && !IsAbsolute(path))
      path = fs.Tidy(fs.IsFile(path) ? path : from_start(path));
  };
  for (LoadedObject& object : process.objects) locate(object.path);
  locate(requester.caller);

  // A bare argv[0] came from PATH, and then AT_EXECFN has said it better.
  if (requester.invoked_as.size() > 1 && IsBareName(requester.invoked_as.back())) {
    requester.invoked_as.pop_back();
  }
  for (std::string& path : requester.invoked_as) path = fs.Tidy(from_start(path));
  if (!requester.invoked_as.empty()) {
    asked.writer.program = requester.invoked_as.front();
    if (process.program.empty()) process.program = requester.invoked_as.back();
  }
  if (requester.caller.empty()) requester.caller = process.program;
  if (!IsBareName(asked.request.name)) requester.file = fs.Tidy(asked.request.name);
}

// The shim sends none for a probe. They are taken to be what the files and variables say.
void GuessSearchPaths(Machine& machine, ShimRequest& asked) {
  Process& process = asked.process;
  Process fresh = NewProcess(process.variables, process.program, machine.fs, machine.files);
  process.library_path = std::move(fresh.library_path);
  process.default_directories = std::move(fresh.default_directories);
  Request& request = asked.request;
  const std::string& caller = request.requester.caller;
  if (const ElfFile* elf = machine.files.Open(caller).elf.get()) {
    request.caller_has_runpath = elf->runpath().has_value();
    request.caller_directories =
        ExpandSearchPath(elf->runpath().value_or(elf->rpath()), Dirname(caller), process);
  }
}

}  // namespace

void Complete(ShimRequest& asked, Machine& machine) {
  MakePathsAbsolute(asked, machine.fs);
  if (asked.process.default_directories.empty()) GuessSearchPaths(machine, asked);
}

std::vector<ShimRequest> DecodeJournal(std::string_view journal) {
  std::vector<ShimRequest> entries;
  for (protocol::Field field; protocol::Take(journal, field);) {
    if (absl::StatusOr<ShimRequest> entry = DecodeRequest(field.value); entry.ok())
      entries.push_back(*std::move(entry));
  }
  return entries;
}

absl::StatusOr<ShimRequest> DecodeRequest(std::string_view message) {
  if (!protocol::IsWhole(message)) {
    return absl::InvalidArgumentError("not a whole request from this release of libdlmend.so");
  }
  ShimRequest asked;
  int mode = 0;
  for (protocol::Field field; protocol::Take(message, field);) {
    if (field.tag == Tag::kFailure) {
      protocol::Put(asked.journal, field.tag, field.value);
    } else if (field.value.contains('\0') || !Decode(field, asked, mode)) {
      return absl::InvalidArgumentError(Cat("bad field ", static_cast<int>(field.tag)));
    }
  }
  if (asked.request.name.empty() && !asked.is_exiting && !asked.exited)
    return absl::InvalidArgumentError("no name");
  asked.request.binding.lazy =
      (mode & RTLD_LAZY) != 0 && asked.process.variables.Get("LD_BIND_NOW").empty();
  return asked;
}

}  // namespace dlmend
