#include "views/theme/elided.h"

#include <QHelpEvent>
#include <QPainter>
#include <QRegularExpression>
#include <QToolTip>

#include "views/theme/widgets.h"

namespace graphstep {

QString elided(const QFontMetricsF& metrics, const QString& text, Qt::TextElideMode mode, double width) {
    QString shown = metrics.elidedText(text, mode, width);
    if (shown == text || shown.isEmpty()) {
        return shown;
    }
    // The text may have ellipses of its own.
    qsizetype head = shown.indexOf(u'…');
    while (head >= 0 && !(text.startsWith(shown.first(head)) && text.endsWith(shown.sliced(head + 1)))) {
        head = shown.indexOf(u'…', head + 1);
    }
    if (head < 0) {
        return "…";
    }
    qsizetype tail = text.size() - (shown.size() - head - 1);
    // Its sign, exponent and unit belong to a number.
    static const QRegularExpression number(
        R"([-−+]?\d+(?:[.,]\d+)*(?:e[-+]?\d+)?(?:%| (?:[nµm]?s|[kMGT]?B)\b)?)");
    for (const QRegularExpressionMatch& match : number.globalMatch(text)) {
        head = match.capturedStart() < head && head < match.capturedEnd() ? match.capturedStart() : head;
        tail = match.capturedStart() < tail && tail < match.capturedEnd() ? match.capturedEnd() : tail;
    }
    return text.first(head) + u'…' + text.sliced(tail);
}

ElidedLabel::ElidedLabel(const char* role) {
    setTextFormat(Qt::PlainText);
    setProperty("role", role);
    setSizePolicy(QSizePolicy::Ignored, QSizePolicy::Fixed);
}

QString ElidedLabel::shown_text() const {
    return elided(fontMetrics(), text(), Qt::ElideRight, contentsRect().width());
}

bool ElidedLabel::event(QEvent* event) {
    if (event->type() == QEvent::ToolTip && toolTip().isEmpty() && shown_text() != text()) {
        QToolTip::showText(static_cast<QHelpEvent*>(event)->globalPos(), tooltip(text()), this);
        return true;
    }
    return QLabel::event(event);
}

void ElidedLabel::paintEvent(QPaintEvent* event) {
    if (shown_text() == text()) {
        return QLabel::paintEvent(event);
    }
    QPainter(this).drawText(contentsRect(), static_cast<int>(alignment()), shown_text());
}

}  // namespace graphstep
