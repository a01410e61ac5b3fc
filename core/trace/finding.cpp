#include "core/trace/finding.h"

#include <array>

namespace graphstep {

std::string_view name_of(Verdict verdict) {
    return std::array{"replayable", "not-replayable", "failed", "not-checked"}.at(static_cast<int>(verdict));
}

std::string_view name_of(Severity severity) {
    return std::array{"error", "warning", "note"}.at(static_cast<int>(severity));
}

std::string_view name_of(Evidence evidence) {
    return std::array{"observed", "predicted"}.at(static_cast<int>(evidence));
}

}  // namespace graphstep
