#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/trace/capture.h"

namespace graphstep {

/// One run of a capture, which must outlive it.
struct RunRef {
    const Capture* capture = nullptr;
    int index = no_id;

    const Run& run() const { return capture->runs[index]; }
    const Symbols& symbols() const { return capture->symbols; }
    const Op& op(OpId id) const { return run().ops[id]; }
    /// The line that explains an op, or null.
    const Frame* place(OpId id) const;
};

/// How two ops that were aligned with each other differ. Tensor ids, offsets and strides never count.
struct OpChange {
    bool operand_shapes = false;
    bool result_shapes = false;
    /// The first argument in which a number, a string or a setting differs.
    int constant = no_id;
    /// It gave Python another number.
    bool value = false;
};

OpChange compare_ops(const Run& left_run, const Op& left, const Run& right_run, const Op& right);

struct OpRange {
    OpId first = 0;
    OpId end = 0;

    int size() const { return end - first; }
    bool operator==(const OpRange&) const = default;
};

/// A stretch of both runs that is equal, or that differs in one way.
struct Hunk {
    enum class Kind { equal, structure, shape, constant, value };
    struct Repeats {
        int body_ops = 0;
        int left = 0;
        int right = 0;
        bool operator==(const Repeats&) const = default;
    };

    Kind kind = Kind::equal;
    /// Of equal size, except in a change of structure.
    OpRange left;
    OpRange right;
    /// Set if the change of structure is a loop that ran more often on one side.
    std::optional<Repeats> repeats;
};

std::string_view name_of(Hunk::Kind kind);

struct RunDiff {
    RunRef left;
    RunRef right;
    /// They cover both runs, in order.
    std::vector<Hunk> hunks;
    /// By op of the left run, its partner or `no_id`.
    std::vector<OpId> partners;

    bool equal() const;
    /// The side that has ops in the hunk, preferring the left, and its first op there.
    std::pair<RunRef, OpId> first_op(const Hunk& hunk) const;
    /// "ran 5 times, then 7", "alpha is -0.1, then -0.07"
    std::string describe(const Hunk& hunk) const;
};

/// Aligns by operator, module and source line. Between two captures a line is known by its text, so
/// that an edit above it changes nothing.
RunDiff diff_runs(RunRef left, RunRef right);
/// Diffs the run against the first later run of its capture that differs from it, or else against any other.
/// Returns nothing if the capture has no other run.
std::optional<RunDiff> diff_with_differing_run(RunRef left);

}  // namespace graphstep
