// Shortens text that does not fit, and never inside a number, where "1280000" would read as "1280".
#pragma once

#include <QFontMetricsF>
#include <QLabel>

namespace graphstep {

/// As `QFontMetricsF::elidedText`, but a number goes whole or stays whole.
QString elided(const QFontMetricsF& metrics, const QString& text, Qt::TextElideMode mode, double width);

/// One line of plain text that never widens its panel. If it is shortened, its tooltip has all of it.
class ElidedLabel : public QLabel {
public:
    explicit ElidedLabel(const char* role = "");

    QString shown_text() const;

protected:
    bool event(QEvent* event) override;
    void paintEvent(QPaintEvent* event) override;
};

}  // namespace graphstep
