#pragma once

#include <QString>

#include <optional>

namespace graphstep {

/// How well `text` answers what was typed, or nothing if it does not. Each typed word must be in it with its
/// letters in order. Runs of letters and the starts of words count most.
std::optional<int> fuzzy_score(const QString& typed, const QString& text);

}  // namespace graphstep
