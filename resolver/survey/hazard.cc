#include "resolver/survey/hazard.h"

namespace dlmend {

// An error makes jobs fail, and a warning might. The codes are in JSON and in maps.
// clang-format off
Hazard::Traits Hazard::traits() const {
  using enum Severity;
  switch (kind) {
    case kStubFolder: return {"stubs", kError, true};
    case kUnfitDriver: return {"unfit-driver", kError, true};
    case kNewerDriver: return {"newer-driver", kError, true};
    case kCompatibilityDriver: return {"newer-driver", kWarning, true};
    case kDriverOffPath: return {"driver-off-path", kWarning};
    case kNoDriver: return {"no-driver", kError, true};
    case kEmptyDriver: return {"empty-driver", kError, true};
    case kEmptyLeftover: return {"empty-driver", kWarning, true};
    case kUnreadable: return {"unreadable", kError};
    case kWorldWritable: return {"world-writable", kWarning};
    case kOldIndex: return {"old-index", kWarning};
    case kOldRuntime: return {"old-runtime", kWarning};
    case kBreaksWheel: return {"shadowed-wheel", kError};
    case kShadowsWheel: return {"shadowed-wheel", kWarning};
    case kBreaksPrograms: return {"hides-system", kError};
    case kShadowsSystem: return {"hides-system", kWarning};
    case kRelativePath: return {"relative-path", kWarning};
    case kPrivateMap: return {"private-map", kWarning};
    case kNoLogDirectory: return {"log-directory", kError};
    case kBadSetting: return {"setting", kError};
    case kNoShim: return {"no-shim", kError};
  }
  return {};
}
// clang-format on

}  // namespace dlmend
