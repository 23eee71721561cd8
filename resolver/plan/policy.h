#pragma once

#include <optional>
#include <string>

#include "resolver/plan/context.h"

namespace dlmend {

// Which failures are dlmend's to repair, and from which places.
class Policy {
 public:
  explicit Policy(Context& context);

  // Why the request is to be left entirely alone, if it is.
  const Objection& hands_off() const { return hands_off_; }
  Reach reach() const { return limit_ != nullptr ? limit_->reach : Reach::kAnywhere; }
  // An unversioned name that may stand for a versioned file.
  bool request_is_alias() const { return request_is_alias_; }

  // The other name of the library that is requested, if glibc would find that one.
  const std::string& near_name() const { return near_name_; }

  // What it means to the program if the request stays unrepaired.
  Impact ImpactOfFailure(bool library_exists);

  // Why `install` may not serve this member, good as its copy may be.
  Objection HoldBack(const Member& member, const Install& install);

  // Why an alias cannot mean this major version, given what is loaded.
  Objection AgainstMajor(const std::string& alias, std::string_view major);

 private:
  bool Concerns(const Limit& limit);
  bool HasDriver(const Family& family);
  const std::string& OtherVersionPresent();
  Objection BoundByLoadedMember(const std::string& name, const Install& install);

  Context& context_;
  Objection hands_off_;
  const Limit* limit_ = nullptr;          // the narrowest, for the whole load
  const Limit* version_limit_ = nullptr;  // for the requested name, if another version is present
  std::optional<Impact> impact_;
  std::string near_name_;
  bool request_is_alias_ = false;
  bool is_unclaimed_ = false;
  std::optional<std::string> other_version_;
};

}  // namespace dlmend
