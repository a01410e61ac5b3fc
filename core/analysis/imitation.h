#pragma once

#include "core/trace/capture.h"

// Saying which rank a capture is of, and which of its values no real job would have had.
namespace graphstep {

/// "Rank 1 of 4, on node-a with gloo". It says so if the others are imitated, and is empty outside a job.
std::string rank_text(const Membership& job);

/// The values of the main run that follow from an imitated collective.
class ImitatedValues {
public:
    ImitatedValues() = default;
    explicit ImitatedValues(const Capture& capture);

    /// Once `position` ops have run.
    bool holds(StorageId storage, OpId position) const {
        return !from_.empty() && from_[storage] <= position;
    }

private:
    /// By storage, the first such position. Empty unless the peers are imitated.
    std::vector<OpId> from_;
};

}  // namespace graphstep
