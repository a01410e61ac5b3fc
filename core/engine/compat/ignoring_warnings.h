#pragma once

#include <c10/util/Exception.h>

namespace graphstep {

/// Drops this thread's warnings while it lives, such as the one that a kernel is being overridden.
class IgnoringWarnings : c10::WarningHandler {
    void process(const c10::Warning& /*warning*/) override {}

    c10::WarningUtils::WarningHandlerGuard guard_{this};
};

}  // namespace graphstep
