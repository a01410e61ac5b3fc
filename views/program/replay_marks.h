#pragma once

#include <QPainter>

#include "core/run/run_report.h"
#include "views/theme/colors.h"

// What the run's timeline and its plots draw and say alike.
namespace graphstep {

/// How many pixels from a mark a click may be.
inline constexpr double mark_reach = 6;

inline const KeptReplay* kept_replay_of(const ReportedCapture& capture, std::int64_t replay) {
    const auto found = std::ranges::lower_bound(capture.kept_replays, replay, {}, &KeptReplay::number);
    return found != capture.kept_replays.end() && found->number == replay ? &*found : nullptr;
}

/// A triangle whose tip points down at `tip`.
inline void paint_kept_mark(QPainter& painter, QPointF tip, const KeptReplay& kept) {
    painter.setPen(Qt::NoPen);
    painter.setBrush(kept.reason == KeptReplay::Reason::non_finite ? colors().nan
                     : kept.reason == KeptReplay::Reason::finding  ? colors().error
                                                                   : colors().accent);
    painter.drawPolygon(QPolygonF({tip, tip + QPointF(-5, -8), tip + QPointF(5, -8)}));
}

/// "Replay 3 of graph-1.gstep. Kept: the last."
inline std::string replay_title(const ReportedCapture& capture, std::int64_t replay) {
    const KeptReplay* const kept = kept_replay_of(capture, replay);
    return "Replay " + std::to_string(replay) + " of " + capture.file.filename().string() +
           (kept != nullptr ? ". Kept: " + std::string(reason_text(kept->reason)) + "." : ". Not kept.");
}

}  // namespace graphstep
