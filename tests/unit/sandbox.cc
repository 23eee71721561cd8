#include "sandbox.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <sstream>
#include <stdexcept>

namespace dlmend {
namespace {

std::vector<char*> Pointers(const Strings& strings) {
  std::vector<char*> pointers;
  for (const std::string& each : strings) pointers.push_back(const_cast<char*>(each.c_str()));
  pointers.push_back(nullptr);
  return pointers;
}

}  // namespace

Sandbox::Sandbox() : root_("/tmp/dlmend-unit-XXXXXX") {
  umask(022);
  if (mkdtemp(root_.data()) == nullptr) throw std::runtime_error("cannot make " + root_);
  root_ = std::filesystem::canonical(root_);
}

Sandbox::~Sandbox() {
  std::error_code ignored;
  std::filesystem::remove_all(root_, ignored);
}

std::string Sandbox::Write(std::string_view relative, std::string_view bytes) const {
  std::string path = Path(relative);
  std::filesystem::create_directories(Dirname(path));
  std::ofstream(path, std::ios::binary) << bytes;
  return path;
}

std::string Sandbox::Link(std::string_view relative, std::string_view target) const {
  std::string path = Path(relative);
  std::filesystem::create_directories(Dirname(path));
  std::filesystem::create_symlink(target, path);
  return path;
}

std::string Sandbox::Read(const std::string& path) {
  std::ostringstream bytes;
  bytes << std::ifstream(path, std::ios::binary).rdbuf();
  return bytes.str();
}

Run Sandbox::Execute(const Strings& command, const Strings& variables) const {
  const std::string out = Path(".out");
  const std::string err = Path(".err");
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_addopen(&actions, 1, out.c_str(), O_WRONLY | O_CREAT | O_TRUNC, 0644);
  posix_spawn_file_actions_addopen(&actions, 2, err.c_str(), O_WRONLY | O_CREAT | O_TRUNC, 0644);
  pid_t child = 0;
  const int failure = posix_spawnp(&child, command[0].c_str(), &actions, nullptr,
                                   Pointers(command).data(), Pointers(variables).data());
  posix_spawn_file_actions_destroy(&actions);
  if (failure != 0) throw std::runtime_error("cannot run " + command[0]);
  int status = 0;
  waitpid(child, &status, 0);
  return {status, Read(out), Read(err)};
}

std::string Sandbox::Library(std::string_view relative, const Options& options) const {
  std::string path = Write(relative, "");
  Strings command = {"cc",
                     "-w",
                     "-shared",
                     "-fPIC",
                     "-o",
                     path,
                     Write(".source.c", options.source),
                     "-Wl,--no-as-needed"};
  const std::string soname = options.soname.value_or(std::string(Basename(path)));
  if (!soname.empty()) command.push_back("-Wl,-soname," + soname);
  if (!options.rpath.empty()) command.push_back("-Wl,--disable-new-dtags,-rpath," + options.rpath);
  if (!options.runpath.empty())
    command.push_back("-Wl,--enable-new-dtags,-rpath," + options.runpath);
  for (const std::string& need : options.needs) {
    command.insert(command.end(), {Cat("-L", Dirname(Path(need))), Cat("-l:", Basename(need))});
  }
  command.append_range(options.flags);
  const Run run = Execute(command, {"PATH=/usr/bin:/bin"});
  if (run.status != 0) throw std::runtime_error(run.err);
  return path;
}

Sandbox::Files Sandbox::RealDlopen(const std::string& name, const Strings& variables) const {
  const Run run = Execute({LOAD_PROGRAM, "open", name}, variables);
  if (run.status != 0) return std::nullopt;
  Strings files;
  for (const std::string& line : Split(run.out, '\n')) {
    if (line.starts_with("mapped " + root_)) files.push_back(line.substr(line.find('/')));
  }
  return files;
}

std::unique_ptr<Machine> Sandbox::MachineWith(const Strings& variables) {
  Variables environment;
  for (const std::string& each : variables) environment.Define(each);
  return std::make_unique<Machine>(environment);
}

Sandbox::Files Sandbox::Predicted(const std::string& name, const Strings& variables) const {
  const auto machine = MachineWith(variables);
  const Inspection inspection =
      Inspect(*machine, machine->variables, RequestFor(*machine, Request::kDlopen, name));
  if (inspection.plan.result != Result::kHealthy) return std::nullopt;
  Strings files;
  for (const Member& member : inspection.hosted.closure.members) {
    if (IsBelow(member.path, root_)) files.push_back(machine->fs.Real(member.path));
  }
  std::sort(files.begin(), files.end());
  return files;
}

}  // namespace dlmend
