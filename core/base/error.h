#pragma once

#include <spdlog/fmt/fmt.h>

#include <stdexcept>
#include <utility>

namespace graphstep {

/// A problem that the user can fix: bad usage, a bad file, a missing tool. The message names the cause.
class InputError : public std::runtime_error {
public:
    template <typename... Args>
    explicit InputError(fmt::format_string<Args...> format, Args&&... args)
        : std::runtime_error(fmt::format(format, std::forward<Args>(args)...)) {}
};

}  // namespace graphstep
