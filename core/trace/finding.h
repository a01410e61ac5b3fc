#pragma once

#include <optional>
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

/// A read or write that a finding is about. Its time is an event's number in the process's log.
struct MemoryAccess {
    /// "add", or "replay" for a whole graph.
    std::string op;
    bool writes = false;
    /// "the default stream", "the host"
    std::string stream;
    std::int64_t time = 0;
    std::int64_t address = 0;
    std::int64_t bytes = 0;
    /// Where the program launches it.
    Frame place;
    bool operator==(const MemoryAccess&) const = default;
};

/// A tensor that owns some of the bytes that a finding is about, for a time.
struct MemoryOwner {
    std::string name;
    std::int64_t address = 0;
    std::int64_t bytes = 0;
    std::int64_t allocated = 0;
    /// -1 if it is not freed.
    std::int64_t freed = -1;
    Frame allocated_at;
    Frame freed_at;
    bool operator==(const MemoryOwner&) const = default;
};

/// What the window draws of a race, or of a fault in a tensor's lifetime.
struct FindingDiagram {
    /// In order of time.
    std::vector<MemoryAccess> accesses;
    std::vector<MemoryOwner> owners;
    /// The last access should wait for the first, and does not.
    bool lacks_wait = false;
    bool operator==(const FindingDiagram&) const = default;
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
    std::optional<FindingDiagram> diagram;
    /// The test, or the notebook's cell, that was running.
    std::string test;
    /// Why it does not count towards an exit status: "comment", "rule", "baseline", or "expected" by its
    /// test. Only reports have this, and no capture's file.
    std::string accepted;
    bool operator==(const Finding&) const = default;
};

/// The spellings used in JSON and in the capture file.
std::string_view name_of(Verdict verdict);
std::string_view name_of(Severity severity);
std::string_view name_of(Evidence evidence);

}  // namespace graphstep
