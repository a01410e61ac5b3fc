#pragma once

#include <map>
#include <mutex>

#include "core/trace/symbols.h"

namespace graphstep {

/// Gives equal stacks the same id. Any thread may use it.
class StackTable {
public:
    /// `mutex` is held while `symbols` change.
    StackTable(Symbols& symbols, std::timed_mutex& mutex) : symbols_(symbols), mutex_(mutex) {}

    StackId add_frame(StackId parent, const Frame& frame);
    /// Outermost first.
    StackId add_stack(const std::vector<Frame>& stack);

private:
    Symbols& symbols_;
    std::timed_mutex& mutex_;
    std::map<Frame, FrameId> frames_;
    std::map<std::pair<StackId, FrameId>, StackId> nodes_;
};

struct CallSite {
    StackId stack = no_id;
    /// The call comes from a debugger's prompt, and `stack` is where the program is stopped.
    bool in_debugger = false;
    /// The innermost frame of `stack` is a running function of the user's.
    bool is_users_frame = false;
};

/// Finds where the calling thread is in the program.
class CallSiteSource {
public:
    virtual ~CallSiteSource() = default;
    virtual CallSite current() = 0;
};

}  // namespace graphstep
