// Try, diagnose, take one step, and try again. The job is the judge of each step: one after which
// the same load fails in the same way is taken back at once, and one whose load is never seen to
// succeed at the end.
#include "resolver/fix/loop.h"

#include <poll.h>

#include <iostream>

#include "resolver/base/text.h"
#include "resolver/fix/step.h"
#include "resolver/fix/undo.h"
#include "resolver/job/signals.h"
#include "resolver/render/job_log.h"
#include "resolver/render/options.h"

namespace dlmend {
namespace {

constexpr size_t kMostSteps = 16;
constexpr int kMaxRevokedPasses = 3;

using Suspect = Outcome::Suspect;

// A step has got somewhere if this is no longer among the failures.
std::string SignatureOf(const Suspect& suspect) {
  const Plan& plan = suspect.failure.diagnosis.plan;
  std::string signature = Cat(plan.request, "\n", static_cast<int>(plan.result));
  for (const Finding& finding : plan.findings) Append(signature, "\n", KeyOf(finding));
  return signature;
}

std::string NameOfLoad(const Suspect& suspect) { return suspect.failure.diagnosis.plan.request; }

bool UserAgrees() {
  std::cerr << "dlmend: go ahead? [y/N] " << std::flush;
  std::string answer;
  pollfd input{.fd = STDIN_FILENO, .events = POLLIN, .revents = 0};  // a signal interrupts poll
  if (poll(&input, 1, -1) < 0 || !std::getline(std::cin, answer)) std::cerr << '\n';
  return std::ranges::contains(Strings{"y", "yes"}, Lower(Trim(answer)));
}

class FixLoop {
 public:
  FixLoop(Trial& trial, Consent consent, bool is_job)
      : trial_(trial), consent_(consent), is_job_(is_job), store_(Variables::OfThisProcess()) {}

  FixResult Run() && {
    Outcome& outcome = result_.outcome;
    outcome = RunTrial();
    if (!outcome.passes && consent_ == Consent::kPlanOnly) ShowPlan();
    while (outcome.passes ? RevokeUnprovenPass() : Advance()) {
      outcome.passes = false;
      if (!CanRerun()) break;
      Say(is_job_ ? "running the command again" : "checking again");
      Judge(std::exchange(outcome, RunTrial()));
    }
    if (!outcome.passes) GiveUp();
    if (outcome.passes)
      Say(Cat(is_job_ ? "the command works" : "everything loads", " under `dlmend run`",
              done_.empty() ? ", and nothing was changed" : ""));
    if (outcome.passes && outcome.has_python_code)
      Say("not checked: libraries that Python code opens by name; `dlmend fix -- COMMAND` finds "
          "those");
    if (!done_.empty())
      Say("`dlmend fix --list` shows what was changed, and `dlmend fix --undo` takes a step back");
    return std::move(result_);
  }

 private:
  struct Done {
    size_t index;  // among the result's steps
    Suspect suspect;
    std::string key;                // in `tried_`
    std::optional<Outcome> before;  // the run before the step, once the one after it is judged
    bool has_loaded = false;        // its load has succeeded since
  };

  Outcome RunTrial() {
    store_.TakeSnapshot();
    return trial_.Run();
  }

  // Sets `why_not_again`.
  bool CanRerun() {
    Outcome& outcome = result_.outcome;
    if (outcome.interruption.empty() && GetStopSignal() != 0)
      outcome.interruption = "interrupted by " + GetSignalName(GetStopSignal());
    outcome.why_not_again = trial_.FindRerunObstacle();
    if (revoked_pass_count_ > kMaxRevokedPasses) outcome.why_not_again = "the steps keep changing";
    return outcome.interruption.empty() && outcome.why_not_again.empty() && !WasInterrupted();
  }

  // After a failed run. True if the next one may end otherwise.
  bool Advance() {
    if (consent_ == Consent::kPlanOnly) return false;
    do {
      if (CanRerun() && result_.steps.size() < kMostSteps && TakeAStep()) return true;
    } while (Backtrack());
    return false;
  }

  // At a dead end, rolls back to before the step that led to a crash, or to a failure that comes
  // before its load. Other remedies can then be tried. False if there is no such step.
  bool Backtrack() {
    Outcome& outcome = result_.outcome;
    if (!outcome.interruption.empty()) return false;
    const auto culprit = std::ranges::find_last_if(done_, [&](const Done& done) {
      if (!done.before) return false;
      return outcome.crash_signal != 0 ? done.before->crash_signal == 0
                                       : !done.has_loaded && outcome.suspects.empty();
    });
    if (culprit.empty()) return false;
    const auto index = static_cast<size_t>(culprit.begin() - done_.begin());
    for (const Suspect& suspect : outcome.suspects) {
      if (suspect.failure.is_the_cause) ShowFailure(suspect, /*in_full=*/false);
    }
    const int id = result_.steps[done_[index].index].rule.id;
    Say(outcome.crash_signal != 0
            ? Cat("after step ", id, " the command crashes with ",
                  GetSignalName(outcome.crash_signal))
            : Cat("after step ", id, " the command fails before that load succeeds"));
    private_copy_falls_short_ = false;
    for (; done_.size() > index; done_.pop_back()) {
      if (!Undo(done_.back())) return false;
      if (std::optional<Outcome>& before = done_.back().before) outcome = *std::move(before);
    }
    return true;
  }

  // After a run that passed. True if it may have relied on a step that does not stay.
  bool RevokeUnprovenPass() {
    const std::set<std::string> known_unobserved = unobserved_failures_;
    bool has_undone = false;
    for (size_t i = done_.size(); i-- > 0;) {
      if (done_[i].has_loaded) continue;
      // A load can escape the trace: find_library makes none. If the same failure returns without
      // the step, that is evidence too, so the step may be taken once more.
      const Suspect& suspect = done_[i].suspect;
      const std::string signature = SignatureOf(suspect);
      if (known_unobserved.contains(signature)) continue;
      Say(Cat("the command passed, but was not seen to load ", NameOfLoad(suspect)));
      if (!Undo(done_[i])) continue;
      unobserved_failures_.insert(signature);
      tried_.erase(done_[i].key);
      done_.erase(done_.begin() + static_cast<ptrdiff_t>(i));
      has_undone = true;
    }
    if (has_undone) return true;
    if (const absl::Status status = store_.WaitForCommit(); !status.ok()) {
      result_.outcome.interruption = Message(status);
      return true;
    }
    if (store_.CountRollbacksSinceSnapshot() <= result_.outcome.nested_rollback_count) return false;
    Say("another `dlmend fix` has undone a step meanwhile");
    ++revoked_pass_count_;
    return true;
  }

  // The newest step, by what the job did before it and does now.
  void Judge(Outcome before) {
    Outcome& outcome = result_.outcome;
    for (Done& done : done_) done.has_loaded |= trial_.HasLoaded(done.suspect);
    if (done_.empty() || done_.back().before) return;
    Done& done = done_.back();
    if (std::ranges::contains(outcome.suspects, SignatureOf(done.suspect), SignatureOf)) {
      Say("that did not help");
      // The diagnosis must be of the machine as it is.
      if (Undo(done)) outcome = std::move(before);
      done_.pop_back();
      return;
    }
    const std::string exception = before.output.Exception();
    if (outcome.interruption.empty() && !exception.empty() &&
        exception != outcome.output.Exception()) {
      const bool was_in_doubt = !std::exchange(done.suspect.failure.is_the_cause, true);
      const bool is_in_the_store = result_.steps[done.index].rule.is_in_store();
      private_copy_falls_short_ =
          was_in_doubt && is_in_the_store && !outcome.passes && outcome.suspects.empty();
    }
    done.before = std::move(before);
  }

  // A library may load from the store and miss its data there. Now that it is known to matter, root
  // can have the real package.
  bool ReplaceWithTheSystems() {
    if (!std::exchange(private_copy_falls_short_, false)) return false;
    const Suspect suspect = done_.back().suspect;
    for (const Remedy& remedy : RemediesOf(suspect)) {
      const auto* changes = std::get_if<std::vector<PackageChange>>(&remedy.work);
      if (changes == nullptr || changes->front().manager->scope != Manager::Scope::kSystem)
        continue;
      if (!Carry(*Begin(suspect, remedy))) return false;
      if (Undo(done_.back())) done_.pop_back();
      done_.push_back({result_.steps.size() - 1, suspect});
      return true;
    }
    return false;
  }

  // Those that are known to have ended the job, or else all.
  std::vector<Suspect> ChiefSuspects() const {
    std::vector<Suspect> suspects = result_.outcome.suspects;
    const auto is_the_cause = [](const Suspect& each) { return each.failure.is_the_cause; };
    if (std::ranges::any_of(suspects, is_the_cause))
      std::erase_if(suspects, std::not_fn(is_the_cause));
    return suspects;
  }

  static std::vector<Remedy> RemediesOf(const Suspect& suspect) {
    return suspect.is_out_of_reach ? std::vector<Remedy>()
                                   : RemediesFor(*suspect.machine, suspect.failure);
  }

  static StepPointer StepOf(const Suspect& suspect, const Remedy& remedy, FixRule rule) {
    if (const auto* changes = std::get_if<std::vector<PackageChange>>(&remedy.work))
      return StepToInstall(std::move(rule), *changes);
    if (const auto* download = std::get_if<Download>(&remedy.work))
      return StepToDownload(std::move(rule), *download, suspect.machine->map);
    const auto* link = std::get_if<NewLink>(&remedy.work);
    return StepOfRuleAlone(std::move(rule), link != nullptr ? std::optional(*link) : std::nullopt);
  }

  StepPointer Begin(const Suspect& suspect, const Remedy& remedy) {
    const bool has_entry = !std::holds_alternative<std::monostate>(remedy.work);
    return StepOf(suspect, remedy, store_.Begin(remedy.rule, has_entry));
  }

  static void ShowFailure(const Suspect& suspect, bool in_full) {
    const LogDecision decision{
        .text = true, .is_certain = suspect.failure.is_the_cause, .offers_fix = false};
    const Diagnosis& diagnosis = suspect.failure.diagnosis;
    Say(in_full ? RecordsOf(*suspect.machine, diagnosis, decision, {}).text : FactOf(diagnosis));
  }

  // The commands that fill the store are long, change nothing else, and would bury the question.
  void ShowStep(const Step& step) const {
    Say(Cat("step ", step.rule.id, ": ", step.rule.summary));
    if (const std::string scope = DescribeScope(step.rule); !scope.empty()) Say("  " + scope);
    if (step.rule.is_in_store() && consent_ != Consent::kPlanOnly) return;
    for (const Strings& each : step.Commands()) Say("  " + ShellLine(Command{each}));
  }

  static void ShowProjectChanges(const Remedy& remedy) {
    if (remedy.project_changes.empty()) return;
    const Option option{.actions = {std::from_range, remedy.project_changes}};
    Say("  the project is unchanged; to add this to it: " + ShellLine(option));
  }

  // What comes after each first step cannot be known yet.
  void ShowPlan() {
    for (const Suspect& suspect : ChiefSuspects()) {
      for (const Remedy& remedy : RemediesOf(suspect)) {
        if (remedy.is_a_choice ||
            !tried_.insert(StepOf(suspect, remedy, remedy.rule)->rule.summary).second)
          continue;
        const StepPointer step = Begin(suspect, remedy);
        ShowFailure(suspect, /*in_full=*/false);
        ShowStep(*step);
        result_.steps.push_back({step->rule, step->Commands()});
        break;
      }
    }
  }

  // False if there is none left to take.
  bool TakeAStep() {
    if (private_copy_falls_short_ && store_.Lock().ok() && ReplaceWithTheSystems()) return true;
    for (const Suspect& suspect : result_.outcome.suspects) {
      for (const Remedy& remedy : RemediesOf(suspect)) {
        if (WasInterrupted()) return false;
        if (remedy.is_a_choice && consent_ != Consent::kAsk) continue;
        bool has_waited = false;
        if (const absl::Status locked = store_.Lock(&has_waited); !locked.ok()) {
          Say("error: " + Message(locked));
          return false;
        }
        if (has_waited) return true;  // the other may have done the work
        const std::string key = StepOf(suspect, remedy, remedy.rule)->rule.summary;
        if (!tried_.insert(key).second) continue;
        CatchStopSignals();
        if (shown_.insert(SignatureOf(suspect)).second) ShowFailure(suspect, /*in_full=*/false);
        if (!Carry(*Begin(suspect, remedy))) continue;
        ShowProjectChanges(remedy);
        done_.push_back({result_.steps.size() - 1, suspect, key});
        return true;
      }
    }
    return false;
  }

  bool Carry(Step& step) {
    ShowStep(step);
    absl::Status status = step.rule.entry.empty() ? absl::OkStatus() : MakeEntry(step.rule);
    const absl::StatusOr<std::string> size = status.ok() ? step.Rehearse() : status;
    status = size.status();
    if (size.ok() && !size->empty()) Say("  " + *size);
    if (size.ok() && is_job_) Say("  afterwards the command runs again, from its beginning");
    const bool is_declined = size.ok() && consent_ == Consent::kAsk && !UserAgrees();
    has_declined_ |= is_declined;
    if (status.ok() && !is_declined && !WasInterrupted()) status = RecordAndApply(step);
    if (WasInterrupted() && !absl::IsDataLoss(status))
      status = absl::CancelledError("it was interrupted");
    if (status.ok() && !is_declined) status = store_.Commit(step.rule);
    const bool is_done = status.ok() && !is_declined;
    has_timed_out_ |= absl::IsDeadlineExceeded(status);
    if (!status.ok()) Say(Cat("step ", step.rule.id, " is left out: ", Message(status)));
    if (!is_done) DiscardStep(step.rule, absl::IsDataLoss(status));
    if (!is_declined)
      result_.steps.push_back({step.rule, step.Commands(),
                               is_done ? FixResult::Entry::kKept : FixResult::Entry::kFailed});
    return is_done;
  }

  absl::Status RecordAndApply(Step& step) {
    if (step.IsTransaction()) {
      FixRule ahead = step.rule;
      ahead.is_unfinished = true;
      if (absl::Status recorded = store_.Commit(ahead); !recorded.ok()) return recorded;
      step.rule.file = ahead.file;
    }
    return step.Apply();
  }

  // A transaction rolls itself back if it fails, but it may have succeeded before the step failed.
  void DiscardStep(const FixRule& rule, bool has_rollback_failed) const {
    if (has_rollback_failed)
      return Say(Cat("error: the step is half done; run `dlmend fix --undo ", rule.id, "`"));
    if (FileSystem().IsDirectory(GetTransactionDirectory(rule)))
      RevertOrReport(rule);
    else
      store_.Remove(rule).IgnoreError();
  }

  bool RevertOrReport(const FixRule& rule) const {
    const absl::Status status = RevertStep(store_, rule).status();
    if (!status.ok())
      Say(Cat("error: ", Message(status), "; try `dlmend fix --undo ", rule.id, "`"));
    return status.ok();
  }

  bool Undo(const Done& done) {
    FixResult::Entry& step = result_.steps[done.index];
    if (!RevertOrReport(step.rule)) return false;
    step.state = FixResult::Entry::kUndone;
    return true;
  }

  // Whether its load had ended the job, and now succeeds.
  bool HasCured(const Done& done) const {
    const Outcome& outcome = result_.outcome;
    if (!done.before || !done.has_loaded || !done.suspect.failure.is_the_cause) return false;
    if (outcome.crash_signal != 0 && done.before->crash_signal == 0) return false;
    // Then the job had handled the failure, whatever its output suggested.
    const bool fails_as_before = outcome.wait_status != 0 &&
                                 outcome.wait_status == done.before->wait_status &&
                                 outcome.output.RepeatsEndOf(done.before->output);
    return !fails_as_before &&
           !std::ranges::contains(outcome.suspects, NameOfLoad(done.suspect), NameOfLoad);
  }

  // Only a step that cured a failure which had ended the job stays.
  void GiveUp() {
    const Outcome& outcome = result_.outcome;
    CanRerun();
    for (size_t i = done_.size(); i-- > 0;) {
      const bool has_cured = HasCured(done_[i]);
      if (has_cured)
        Say(Cat("keeping step ", result_.steps[done_[i].index].rule.id, ", as it cured a failure"));
      if (!has_cured && Undo(done_[i])) done_.erase(done_.begin() + static_cast<ptrdiff_t>(i));
    }
    if (consent_ == Consent::kPlanOnly && !result_.steps.empty())
      return Say(
          "nothing was changed; with --yes it carries this out, and goes on with what it finds");
    if (!outcome.interruption.empty()) return Say(outcome.interruption);
    if (WasInterrupted()) return;
    if (outcome.crash_signal != 0)
      Say("the command crashed with " + GetSignalName(outcome.crash_signal));
    bool has_cause = false;
    bool has_choice = false;
    for (const Suspect& suspect : ChiefSuspects()) {
      ShowFailure(suspect, /*in_full=*/true);
      has_cause |= suspect.failure.is_the_cause;
      has_choice |= std::ranges::any_of(RemediesOf(suspect), &Remedy::is_a_choice);
    }
    if (!has_cause) Say(outcome.hints);
    if (has_choice && consent_ != Consent::kAsk)
      Say("there is a choice that only you can make: run `dlmend fix` at a terminal, without "
          "--yes");
    Say(Ending(has_cause || !outcome.hints.empty()));
  }

  std::string Ending(bool knows_the_cause) const {
    const Outcome& outcome = result_.outcome;
    if (!outcome.why_not_again.empty() && (!outcome.suspects.empty() || outcome.wait_status == 0))
      return "the command cannot run again, as " + outcome.why_not_again;
    if (has_declined_) return "it still fails, as the steps were declined";
    if (has_timed_out_)
      return "it still fails; a manager ran out of time, so try a longer --timeout";
    if (!is_job_) return "not everything loads, and there is nothing more to try";
    if (!knows_the_cause && !done_.empty())
      return "the command gets further, and nothing shows that a library is why it fails now";
    return knows_the_cause ? "the command still fails, and there is nothing more to try"
                           : "the command fails, and nothing shows that a library is the reason";
  }

  Trial& trial_;
  const Consent consent_;
  const bool is_job_;
  Store store_;
  FixResult result_;
  std::vector<Done> done_;
  bool private_copy_falls_short_ = false;  // of the newest step
  std::set<std::string> tried_;
  std::set<std::string> shown_;
  std::set<std::string> unobserved_failures_;  // whose steps RevokeUnprovenPass has undone
  int revoked_pass_count_ = 0;
  bool has_declined_ = false;
  bool has_timed_out_ = false;
};

}  // namespace

FixResult FixUntilItPasses(Trial& trial, Consent consent, bool is_job) {
  return FixLoop(trial, consent, is_job).Run();
}

}  // namespace dlmend
