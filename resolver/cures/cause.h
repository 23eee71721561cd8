// What the records and the map say of why a load fails. render/causes.cc puts it in words.
#pragma once

#include <string>
#include <variant>

#include "resolver/cures/action.h"

namespace dlmend {

// A package and its version, or else a file and no version.
struct Software {
  std::string name;
  std::string version;
};

// In all of these, `user` is who needs the library, and `provider` who should supply it.
namespace cause {

// ---- The library is not there ----

struct FileGone {
  Software owner;
  std::string path;
};
struct Overwritten {
  Software owner;
  Software by;
  std::string path;
};
struct Damaged {
  std::string path;
};
struct Noexec {
  std::string directory;
};
struct OtherArchitecture {
  Software file;
};
struct Unreadable {
  std::string path;
  bool is_directory = false;
  uint32_t mode = 0;
  uint32_t owner = 0;
};
struct LeftOut {  // it seems to be one of the user's own
  Software user;
  std::string library;
};
struct NoPackageKnown {
  std::string library;
  std::string debian_package;  // where this system is not one that the map knows
  Command search;
  std::string vendor;
};
struct OtherLauncher {
  std::string mpi;
  std::string launcher;
};
struct AbiNote {
  std::string path;
};
struct AbsentFolder {
  std::string path;
};
struct AbiVariantExpected {
  std::string library;
  std::string directory;
  std::string listed_by;  // a file, or LD_LIBRARY_PATH
};
struct NearName {
  std::string library;
  std::string path;
};
struct PartOf {  // something that no package manager knows
  std::string kind;
  std::string top;
  std::string help;
};
struct HostsMount {
  std::string path;
};
struct VendorHint {
  std::string text;
};

// ---- The system's packages ----

struct Guess {
  std::string package;
  Command search;
};
struct NextStep {
  std::string text;
};
struct BorrowedNames {
  std::string system;
  std::string debian_release;
};
struct NotInSystem {
  Software user;
  std::string system;
  std::string library;
  Strings instead;  // other versions that it does have
  std::string conda;
};
struct InstalledOffThePath {
  std::string name;
  std::string path;
  bool is_distrusted = false;
};
struct InCondaForge {  // for a user without root
  std::string specification;
};

// ---- pip's and conda's packages ----

struct UnmetRequirement {
  Software user;
  std::string requirement;
  std::string installed;  // the version, if there is one
};
struct MissingExtra {
  Software user;
  std::string extra;
  Strings others;  // that would do too
};
struct BreaksPin {
  Software user;
  Software holder;
  std::string pin;
  std::string requirement;      // that is therefore not installed
  bool may_lie_beside = false;  // in a folder of its own
};
struct NotFromAnIndex {
  Software wheel;
};
struct InRequiredWheel {
  Software provider;
  std::string path;
};
struct OtherToolkit {
  Software user;
  std::string built_for;
  std::string installed;
  bool is_other_vendors = false;
};
struct DriverTooOld {
  std::string toolkit;
  std::string needed;
  std::string installed;
};
struct AssumedToolkit {
  std::string name;
};
struct WheelOutsidePython {
  std::string requirement;
};
struct WheelOffThePath {};
struct OtherVersion {
  Software user;
  Software provider;
  std::string library;
  std::string instead;
  std::string depends;  // what a conda package asked for
  bool ask_conda = false;
};

// ---- The library is there, and does not fit ----

struct BuiltForOther {
  Software user;
  Software provider;
  std::string
      matching;  // a requirement for the release of `user` that fits, if it is not in a command
  bool is_abi_known = false;  // OtherCxxAbi has said how they differ
};
struct OtherCxxAbi {
  Software user;
  Software provider;
  bool user_has_cxx11 = false;
};
struct OlderThanUser {
  Software user;
  Software provider;
  std::string library;
  std::string conda;
  bool may_be_newer = false;
};
struct OldGlibc {
  Software user;
  std::string needed;  // empty if no numbered version is missing
  std::string installed;
  Strings features;  // missing versions without a number, such as GLIBC_ABI_DT_RELR
};
struct UnlinkedRuntime {
  Software user;
  std::string library;
};
struct NoProvider {
  Software user;
};

}  // namespace cause

using Cause = std::variant<
    cause::FileGone, cause::Overwritten, cause::Damaged, cause::Noexec, cause::OtherArchitecture,
    cause::Unreadable, cause::LeftOut, cause::NoPackageKnown, cause::VendorHint,
    cause::OtherLauncher, cause::AbiNote, cause::AbsentFolder, cause::NearName, cause::PartOf,
    cause::HostsMount, cause::NotFromAnIndex, cause::InRequiredWheel, cause::Guess, cause::NextStep,
    cause::BorrowedNames, cause::NotInSystem, cause::InstalledOffThePath, cause::InCondaForge,
    cause::UnmetRequirement, cause::MissingExtra, cause::BreaksPin, cause::OtherToolkit,
    cause::DriverTooOld, cause::AssumedToolkit, cause::WheelOutsidePython, cause::WheelOffThePath,
    cause::OtherVersion, cause::BuiltForOther, cause::OtherCxxAbi, cause::OlderThanUser,
    cause::OldGlibc, cause::UnlinkedRuntime, cause::NoProvider, cause::AbiVariantExpected>;

}  // namespace dlmend
