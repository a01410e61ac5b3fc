#pragma once

#include <QColor>

#include "core/analysis/diff/run_diff.h"
#include "core/trace/finding.h"

namespace graphstep {

/// A theme's colours. resources/window.qss names them with a $.
struct Colors {
    bool is_dark = false;
    QColor ink;
    QColor muted;
    QColor faint;
    QColor rule;
    QColor paper;
    QColor canvas;
    QColor chrome;
    QColor accent;
    QColor selection;
    /// Behind the current line of source.
    QColor current;
    QColor good;
    QColor error;
    QColor warning;
    QColor forward;
    QColor backward;
    QColor module;
    QColor difference;
    QColor collective;
    QColor match;
    QColor negative;
    QColor positive;
    QColor nan;
    QColor infinity;
};

/// Kept in place of a colour by whatever outlives a change of theme.
using ColorRole = QColor Colors::*;

const Colors& light_colors();
const Colors& dark_colors();
/// Those to paint with now, on this thread.
const Colors& colors();
void set_colors(const Colors& chosen);

/// While one lives, its thread paints in the light colours, as exports do in any theme.
class OnWhitePaper {
public:
    OnWhitePaper();
    OnWhitePaper(const OnWhitePaper&) = delete;
    OnWhitePaper& operator=(const OnWhitePaper&) = delete;
    ~OnWhitePaper();
};

ColorRole severity_role(Severity severity);
QColor severity_color(Severity severity);
QColor change_color(Hunk::Kind kind);
/// They repeat after ten.
QColor stream_color(int stream);
/// `amount` of `color` on `ground`.
QColor blend(QColor color, QColor ground, double amount);
/// The same on the theme's paper.
QColor tint(QColor color, double amount);
/// Moved towards the ink, which is darker in one theme and lighter in the other.
QColor stronger(QColor color, double amount);

}  // namespace graphstep
