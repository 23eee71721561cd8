#include "resolver/base/subprocess.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>

#include <cstring>

#include "resolver/base/strings.h"

namespace dlmend {

std::vector<char*> AsArgv(Strings& words) {
  std::vector<char*> pointers;
  pointers.reserve(words.size() + 1);
  for (std::string& word : words) pointers.push_back(word.data());
  pointers.push_back(nullptr);
  return pointers;
}

absl::StatusOr<Captured> Capture(Strings command, const Variables& variables, Streams streams) {
  Strings environment;
  for (const auto& [name, value] : variables.all()) environment.push_back(Cat(name, "=", value));
  int ends[2];
  if (pipe2(ends, O_CLOEXEC) != 0) return absl::InternalError(std::strerror(errno));
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, "/dev/null", O_WRONLY, 0);
  if (streams != Streams::kErrors)
    posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO);
  if (streams != Streams::kOutput)
    posix_spawn_file_actions_adddup2(&actions, ends[1], STDERR_FILENO);
  pid_t child = 0;
  const int error = posix_spawn(&child, command[0].c_str(), &actions, nullptr,
                                AsArgv(command).data(), AsArgv(environment).data());
  posix_spawn_file_actions_destroy(&actions);
  close(ends[1]);
  Captured answer;
  char chunk[16384];
  for (ssize_t size = 0; (size = read(ends[0], chunk, sizeof chunk)) > 0;) {
    answer.text.append(chunk, static_cast<size_t>(size));
  }
  close(ends[0]);
  if (error != 0) {
    return absl::NotFoundError(Cat("cannot run ", command[0], ": ", std::strerror(error)));
  }
  int status = 0;
  if (waitpid(child, &status, 0) != child) return absl::InternalError(std::strerror(errno));
  answer.succeeded = status == 0;
  return answer;
}

}  // namespace dlmend
