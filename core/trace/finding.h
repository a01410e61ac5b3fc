#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "core/trace/symbols.h"

namespace graphstep {

enum class Verdict { replayable, not_replayable, failed, not_checked };
enum class Severity { error, warning, note };

enum class Evidence {
    observed,   ///< it happened in the recorded runs
    predicted,  ///< it would happen on a GPU
};

/// Another place that matters to a finding, such as one where its cause has an effect.
struct Consequence {
    std::string message;
    std::string file;
    int line = 0;
    bool operator==(const Consequence&) const = default;
};

struct Finding {
    std::string rule;
    Severity severity = Severity::error;
    Evidence evidence = Evidence::observed;
    std::string message;
    std::string fix;
    std::string module;
    /// Outermost first. The finding's place is `user_frame(stack)`.
    std::vector<Frame> stack;
    int run = no_id;
    OpId op = no_id;
    std::vector<Consequence> consequences;
    /// The replay of its graph at which it shows, from 1, or 0.
    std::int64_t replay = 0;
    bool operator==(const Finding&) const = default;
};

/// The spellings used in JSON and in the capture file.
std::string_view name_of(Verdict verdict);
std::string_view name_of(Severity severity);
std::string_view name_of(Evidence evidence);

}  // namespace graphstep
