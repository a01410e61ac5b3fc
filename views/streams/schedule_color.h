#pragma once

#include "core/analysis/streams/schedule.h"
#include "views/theme/theme.h"

namespace graphstep {

/// The collectives' stream has the same colour in every capture.
inline QColor schedule_color(const Schedule& schedule, int stream) {
    return stream == schedule.collective_stream ? colors().collective : stream_color(stream);
}

}  // namespace graphstep
