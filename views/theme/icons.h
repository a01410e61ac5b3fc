#pragma once

#include <QIcon>
#include <QWidget>

#include "views/theme/colors.h"

namespace graphstep {

/// One of resources/icons. It is drawn when it is shown, so it follows the theme and the screen's scale.
QIcon icon(const QString& name, ColorRole color = &Colors::muted);
QIcon severity_icon(Severity severity);

/// Shows an icon, where a label would keep one picture of it.
class IconLabel : public QWidget {
public:
    explicit IconLabel(int side, const QIcon& shown = {});
    void set_icon(const QIcon& shown);

protected:
    void paintEvent(QPaintEvent* event) override;

private:
    QIcon icon_;
};

}  // namespace graphstep
