#include "resolver/job/watched_job.h"

#include <sys/wait.h>

#include "resolver/job/start.h"
#include "resolver/launch/launch.h"
#include "resolver/launch/program.h"
#include "resolver/pasted/explanation.h"
#include "shim/common/environment.h"

namespace dlmend {
namespace {

constexpr size_t kLargestJournal = size_t{64} << 20;
constexpr int kStatusOfLoader = 127;
constexpr std::string_view kLoadTraceFile = "loads";
constexpr std::string_view kRollbackFile = "rollbacks";

}  // namespace

WatchedJob::WatchedJob(char** command) : command_(command) {}

WatchedJob::~WatchedJob() {
  for (const std::string_view name : {protocol::kRetryVariable, protocol::kLoadTraceVariable}) {
    unsetenv(Cat(name).c_str());
    if (original_variables_.IsSet(name)) SetVariable(name, original_variables_.Get(name));
  }
}

std::optional<int> WatchedJob::Try(std::span<OutputStream> streams) {
  if (directory_.path().empty()) return std::nullopt;
  unlink(Join(directory_.path(), protocol::kJournalFile).c_str());
  machines_.clear();  // what they remember of the files is of the last try
  if (tries_ == 0) NameThisRun();
  SetVariable(protocol::kRetryVariable, directory_.path());
  SetVariable(protocol::kTryVariable, Cat(++tries_));
  for (OutputStream& stream : streams) stream.BeginRun(directory_.path());
  const std::optional<int> status = parent_.Run(command_, streams);
  status_ = status.value_or(status_);
  return status;
}

void WatchedJob::TraceLoads() {
  const std::string path = Join(directory_.path(), kLoadTraceFile);
  if (!directory_.path().empty() && ReplaceFile(path, "").ok())
    SetVariable(protocol::kLoadTraceVariable, path);
}

std::set<std::string> WatchedJob::ReadLoads() const {
  const auto trace = FileSystem::ReadFile(Join(directory_.path(), kLoadTraceFile), kLargestJournal);
  return {std::from_range, Split(trace.value_or(""), '\0')};
}

off_t WatchedJob::CountNestedRollbacks() const {
  struct stat status{};
  stat(Join(directory_.path(), kRollbackFile).c_str(), &status);
  return status.st_size;
}

void ReportRollbackToParent() {
  const std::string_view directory = shim::Environment(environ).Get(protocol::kRetryVariable);
  if (!IsAbsolute(directory)) return;
  const OwnedDescriptor file(open(Join(directory, kRollbackFile).c_str(),
                                  O_WRONLY | O_APPEND | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600));
  shim::WriteQuietly(file.get(), "\n");
}

std::shared_ptr<Machine> WatchedJob::MachineOf(const ShimRequest& entry) {
  const auto same = std::ranges::find_if(machines_, [&](const auto& each) {
    return each->variables.all() == entry.process.variables.all();
  });
  return same != machines_.end()
             ? *same
             : machines_.emplace_back(std::make_shared<Machine>(entry.process.variables));
}

// A static program has no shim to check the programs that it starts. The output counts only where
// the model finds the same failure.
void WatchedJob::AddFromOutput(const OutputEnd& output, std::vector<Heard>& heard) {
  const auto machine =
      std::make_shared<Machine>(Variables::OfThisProcess(), Machine::Knows::kMapAndMessages);
  const auto add = [&](Diagnosis diagnosis, Heard::Likelihood likelihood) {
    Plan& plan = diagnosis.plan;
    const auto is_the_same = [&](const Heard& other) {
      return machine->fs.Real(other.diagnosis.plan.request) == machine->fs.Real(plan.request);
    };
    if (!plan.is_start || plan.result == Result::kHealthy ||
        std::ranges::any_of(heard, is_the_same))
      return;
    if (plan.result == Result::kRepairable) plan.result = Result::kNeedsRestart;
    Heard& each = *heard.insert(heard.begin(), {machine, {}, std::move(diagnosis), likelihood});
    each.asked.writer = {.pid = getpid(), .program = each.diagnosis.plan.request};
    each.is_below_static_parent = true;
  };
  std::vector<LoggedFailure> starts = FailuresIn(output.text(), machine->map.messages);
  std::erase_if(starts, [](const LoggedFailure& each) { return each.program.empty(); });
  for (size_t i = 0; i < starts.size(); ++i) starts[i].first_alternative = i;
  for (Explanation& each : Explain(starts, *machine)) {
    if (each.kind == Explanation::kFailsHere) add(std::move(each.diagnosis).value(), Heard::kCause);
  }
  const ElfFile* first =
      machine->files.Open(FindOnPath(command_[0], machine->variables, machine->fs)).elf.get();
  for (char** argument = command_ + 1;
       first != nullptr && first->interpreter().empty() && *argument != nullptr; ++argument) {
    const std::string path = FindOnPath(*argument, machine->variables, machine->fs);
    const ElfFile* elf = machine->files.Open(path).elf.get();
    if (elf == nullptr || !elf->is_meant_to_start() || elf->interpreter().empty()) continue;
    Request start = RequestFor(*machine, Request::kStart, path);
    start.binding.unbound_is_failure = false;
    add(Diagnose(*machine, Inspect(*machine, machine->variables, start), {Evidence::kSeen}),
        Heard::kLikely);
  }
}

std::vector<Heard> WatchedJob::Hear(const OutputEnd& output) {
  const auto journal =
      FileSystem::ReadFile(Join(directory_.path(), protocol::kJournalFile), kLargestJournal);
  const Ending ending{
      .output = output,
      .may_lack_a_function = (WIFEXITED(status_) && WEXITSTATUS(status_) == kStatusOfLoader) ||
                             output.Shows("symbol lookup error")};
  std::vector<Heard> heard =
      dlmend::Hear(DecodeJournal(journal.value_or("")), ending,
                   [&](const ShimRequest& entry) { return MachineOf(entry); });
  if (status_ != 0) AddFromOutput(output, heard);
  std::ranges::stable_sort(heard, std::greater(), &Heard::likelihood);
  return heard;
}

bool WatchedJob::EditStart(const Heard& heard) {
  const Plan& plan = heard.diagnosis.plan;
  if (plan.result != Result::kNeedsRestart || plan.fix.edits.empty() || !plan.fix.edits_suffice ||
      heard.is_below_static_parent || heard.machine->settings.mode != Mode::kRepair) {
    return false;
  }
  const std::string program = plan.program.empty() ? heard.asked.process.program : plan.program;
  const std::string bytes = EncodeEdits(heard.machine->fs.Real(program), plan.fix);
  return edits_.insert(bytes).second &&
         ReplaceFile(Join(directory_.path(), Cat("edits-", edits_.size())), bytes).ok();
}

}  // namespace dlmend
