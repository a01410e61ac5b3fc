#pragma once

#include <utility>

namespace graphstep {

template <typename Action>
class ScopeExit {
public:
    explicit ScopeExit(Action action) : action_(std::move(action)) {}
    ScopeExit(const ScopeExit&) = delete;
    ScopeExit& operator=(const ScopeExit&) = delete;
    // NOLINTNEXTLINE(bugprone-exception-escape): a clean-up that fails leaves nothing to carry on with
    ~ScopeExit() { action_(); }

private:
    Action action_;
};

}  // namespace graphstep
