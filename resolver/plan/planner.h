// The planner's entry points. The shim and every command come through here.
#pragma once

#include "resolver/ldso/binding.h"
#include "resolver/ldso/loader_error.h"
#include "resolver/plan/plan.h"

namespace dlmend {

struct Request {
  enum Kind {
    kDlopen,
    kDependency,  // something is known to need it, so it is no probe
    kStart,
  } kind = kDlopen;
  std::string name;  // a path, or a bare name
  Requester requester;
  BindingRules binding;
  bool list_copies = false;  // give a verdict on every copy, needed or not
  Strings preloads;          // of a start, in order

  // Of a dlopen that was really tried.
  Strings caller_directories;  // its RPATH with all that it inherits, or its RUNPATH
  bool caller_has_runpath = false;
  LoaderError error;
  LoaderError refusal;  // of our plan for it

  Strings beside;  // of a repaired library's call that is yet to be made: that repair's directories
};

// What glibc does unaided. It points into the machine's files.
struct Prediction {
  Closure closure;
  std::vector<Mismatch> mismatches;
  bool works = false;
};
Prediction Predict(Machine& machine, const Process& process, const Request& request);

// Predicts a load or a start and, if it fails, finds a verified repair or says why there is none.
Plan PlanLoad(Machine& machine, const Process& process, const Request& request);

// For a request with `beside`. There is no repair if glibc's own search is to serve it.
Plan PlanBackEnd(Machine& machine, const Process& process, const Request& request);

// For a load or start that is yet to be made, in a process under a rule for a newer C++ runtime.
// It is a repair if glibc would load the old runtime, and unrepairable if it must not be made.
Plan PlanUnderRuntimeRules(Machine& machine, const Process& process, const Request& request);

// One of the libraries that the map lists as `drivers`.
struct DriverState {
  std::string found;  // by glibc; empty if it finds none
  Rule found_by = Rule::kPath;
  bool loads = false;
  Objection objection;  // to that file
  // Only if glibc's will not do.
  std::vector<Copy> copies;
  std::string usable;  // the first that dlmend would take
};
// `runpath` is the caller's. Without `find_missing`, copies are sought only for an unfit one.
DriverState FindDriver(Machine& machine, const Process& process, const std::string& name,
                       const Strings& runpath = {}, bool find_missing = true);

}  // namespace dlmend
