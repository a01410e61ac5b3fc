#pragma once

#include "core/trace/finding.h"

namespace graphstep {

namespace exit_status {
inline constexpr int success = 0;
inline constexpr int not_replayable = 1;
inline constexpr int different = 1;
inline constexpr int cannot_check = 1;
inline constexpr int bad_input = 2;
inline constexpr int model_failed = 3;
inline constexpr int not_checked = 4;
inline constexpr int interrupted = 130;
}  // namespace exit_status

inline int exit_status_of(Verdict verdict) {
    return verdict == Verdict::replayable       ? exit_status::success
           : verdict == Verdict::not_replayable ? exit_status::not_replayable
           : verdict == Verdict::not_checked    ? exit_status::not_checked
                                                : exit_status::model_failed;
}

}  // namespace graphstep
