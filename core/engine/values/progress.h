#pragma once

#include <functional>
#include <string>

namespace graphstep {

/// A stage's name and the fraction of it that is done. It may throw to cancel.
using ReportProgress = std::function<void(const std::string&, double)>;

}  // namespace graphstep
