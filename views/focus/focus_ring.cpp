#include "views/focus/focus_ring.h"

#include <QApplication>
#include <QPainter>
#include <QPointer>
#include <QWidget>

#include "views/focus/panel_cycle.h"
#include "views/theme/theme.h"

namespace graphstep {
namespace {

class FocusRing : public QWidget {
public:
    explicit FocusRing(QWidget* view) : QWidget(view) {
        setObjectName("focus_ring");
        setAttribute(Qt::WA_TransparentForMouseEvents);
        view->installEventFilter(this);
        fit();
        show();
    }

protected:
    bool eventFilter(QObject* /*watched*/, QEvent* event) override {
        if (event->type() == QEvent::Resize) {
            fit();
        }
        return false;
    }

    void paintEvent(QPaintEvent* /*event*/) override {
        QPainter painter(this);
        const double line = hairline(devicePixelRatio());
        for (const QRectF& side : {QRectF(0, 0, width(), line), QRectF(0, height() - line, width(), line),
                                   QRectF(0, 0, line, height()), QRectF(width() - line, 0, line, height())}) {
            painter.fillRect(side, colors().accent);
        }
    }

private:
    void fit() {
        setGeometry(parentWidget()->rect());
        setMask(QRegion(rect()) - rect().adjusted(2, 2, -2, -2));
    }
};

}  // namespace

void outline_focused_views(QWidget* window) {
    QObject::connect(qApp, &QApplication::focusChanged, window,
                     [window, ring = QPointer<QWidget>()](QWidget* /*old*/, QWidget* now) mutable {
                         if (ring) {
                             ring->hide();
                             std::exchange(ring, nullptr)->deleteLater();
                         }
                         if (now != nullptr && now->window() == window && is_view(now)) {
                             ring = new FocusRing(now);
                         }
                     });
}

}  // namespace graphstep
