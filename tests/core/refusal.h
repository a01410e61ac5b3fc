#pragma once

#include <string>

#include "core/base/error.h"

namespace graphstep {

/// The message of the `InputError` that `action` throws, or nothing.
std::string refusal_of(const auto& action) {
    try {
        action();
        return {};
    } catch (const InputError& error) {
        return error.what();
    }
}

}  // namespace graphstep
