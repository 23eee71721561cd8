// Where records go. `dlmend run` links this file too, so both write the same log.
#pragma once

#include <string_view>

#include "shim/common/environment.h"
#include "shim/common/protocol.h"

namespace dlmend::shim {

class Log {
 public:
  // A reply may bring the site's defaults for DLMEND_LOG and DLMEND_JSON.
  explicit Log(const Environment& environment, const protocol::Reply& reply = {});

  // Appends to the text log in one write, with "dlmend[host rank N]: " before each line, unless
  // another process of this job has done so on this node.
  void Text(std::string_view lines) const;

  // The same for a program that may be healthy. A script may be reading what it prints, so standard
  // error gets these lines only where it is still that of `dlmend run`.
  void Notice(std::string_view lines) const;

  // Appends one line to the JSON log, if there is one.
  void Json(std::string_view line) const;

  // Logs all that a reply has for either log.
  void Records(const protocol::Reply& reply) const;

 private:
  const Environment& environment_;
  std::string_view text_destination_;
  std::string_view json_destination_;
};

}  // namespace dlmend::shim
