#include "resolver/render/file_report.h"

#include <nlohmann/json.hpp>

#include "resolver/base/strings.h"
#include "resolver/base/text.h"

namespace dlmend {
namespace {

std::string Where(const Member& member, FileSystem& fs, const Style& style) {
  if (member.path.empty()) return style.Bad("not found");
  const std::string path = Printable(fs.Tidy(member.path));
  if (!member.problem.ok()) return style.Bad(Cat(path, " ", Message(member.problem)));
  const std::string_view place = Basename(path) == member.name ? Dirname(path) : path;
  return style.Faint(Cat(place, " (", RuleName(member.rule), ")"));
}

const char* ResultName(Result result) {
  switch (result) {
    case Result::kHealthy:
      return "healthy";
    case Result::kRepairable:
      return "repairable";
    case Result::kNeedsRestart:
      return "needs-restart";
    case Result::kUnrepairable:
      break;
  }
  return "unrepairable";
}

std::string RenderTree(const Closure& closure, FileSystem& fs, const Style& style) {
  std::vector<std::vector<int>> children(closure.members.size());
  for (int i = 1; i < static_cast<int>(closure.members.size()); ++i) {
    children[std::max(closure.members[i].parent, 0)].push_back(i);
  }
  const Member& root = closure.members.front();
  std::string text = style.Strong(Printable(root.name));
  Append(text, IsBareName(root.name) ? "  " + Where(root, fs, style) : "", "\n");

  struct Row {
    int member;
    std::string indent;
    bool last;
  };
  std::vector<Row> stack;
  const auto push_children = [&](int parent, const std::string& indent) {
    for (auto child = children[parent].rbegin(); child != children[parent].rend(); ++child) {
      stack.push_back({*child, indent, child == children[parent].rbegin()});
    }
  };
  for (push_children(0, ""); !stack.empty();) {
    const Row row = std::move(stack.back());
    stack.pop_back();
    const Member& member = closure.members[row.member];
    Append(text, row.indent, row.last ? "└─ " : "├─ ", Printable(member.name), "  ",
           Where(member, fs, style), "\n");
    push_children(row.member, row.indent + (row.last ? "   " : "│  "));
  }
  return text;
}

}  // namespace

std::string RenderFile(Machine& machine, const Inspection& inspection, const Diagnosis& diagnosis,
                       const Style& style) {
  std::string text = RenderTree(inspection.hosted.closure, machine.fs, style);
  std::vector<Diagnostic> diagnostics;
  for (const Copy& stub : StubsIn(machine, inspection.hosted.closure)) {
    diagnostics.push_back(
        {Severity::kWarning,
         "stubs",
         Cat(stub.path, " ", Describe(stub.objection)),
         {},
         {"that is fine on a build machine; where jobs run, `dlmend doctor` shows "
          "how to put the real driver ahead"}});
  }
  diagnostics.append_range(DiagnosticsOf(machine, diagnosis));
  for (const Diagnostic& each : diagnostics) Append(text, "\n", Render(each, style));
  if (inspection.plan.result != Result::kHealthy) return text;
  const Strings& hosts = inspection.hosts;
  return Cat(
      text, "\n", style.Good("ok"), ": every library, version and symbol is found",
      hosts.empty() ? "" : Printable(Cat(", given its host (", absl::StrJoin(hosts, ", "), ")")),
      "\n");
}

Json FileToJson(Machine& machine, const Inspection& inspection, const Diagnosis& diagnosis) {
  FileSystem& fs = machine.fs;
  const Plan& plan = inspection.plan;
  const Prediction& standalone = inspection.standalone;
  const auto& members = standalone.closure.members;
  Json objects = Json::array();
  for (const Member& member : members) {
    const bool found = !member.path.empty();
    objects.push_back(
        {{"name", member.name},
         {"path", found ? Json(fs.Tidy(member.path)) : Json()},
         {"rule", found ? Json(RuleName(member.rule)) : Json()},
         {"needed_by", member.parent == kNoMember ? Json() : Json(members[member.parent].name)},
         {"problem", member.problem.ok() ? Json() : Json(Message(member.problem))}});
  }
  Json unresolved = Json::array();
  for (const Mismatch& mismatch : standalone.mismatches) {
    unresolved.push_back(
        {{"symbol", mismatch.symbol != nullptr ? Json(mismatch.symbol->name) : Json()},
         {"version", mismatch.version.empty() ? Json() : Json(mismatch.version)},
         {"needed_by", members[mismatch.user].name},
         {"lazy", !mismatch.fatal}});
  }
  Json result = {{"target", plan.request},
                 {"status", ResultName(plan.result)},
                 {"hosts", inspection.hosts},
                 {"objects", objects},
                 {"unresolved", unresolved}};
  Json& stubs = result["stubs"] = Json::array();
  for (const Copy& stub : StubsIn(machine, inspection.hosted.closure)) stubs.push_back(stub.path);
  AddDiagnosis(machine.map, diagnosis, result);
  return result;
}

}  // namespace dlmend
