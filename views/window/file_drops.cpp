#include "views/window/file_drops.h"

#include <QCoreApplication>
#include <QDropEvent>
#include <QMimeData>

namespace graphstep {
namespace {

class DropFilter : public QObject {
public:
    DropFilter(QWidget& window, std::function<void(const QStringList&)> dropped)
        : QObject(&window), dropped_(std::move(dropped)) {}

protected:
    bool eventFilter(QObject* watched, QEvent* event) override {
        if ((event->type() != QEvent::DragEnter && event->type() != QEvent::DragMove &&
             event->type() != QEvent::Drop) ||
            !watched->isWidgetType() || static_cast<QWidget*>(watched)->window() != parent()) {
            return false;
        }
        auto* drop = static_cast<QDropEvent*>(event);
        QStringList paths;
        std::ranges::transform(drop->mimeData()->urls(), std::back_inserter(paths), &QUrl::toLocalFile);
        if (paths.isEmpty() || paths.contains(QString())) {
            return false;
        }
        // A file manager deletes what it was told has been moved.
        drop->setDropAction(Qt::CopyAction);
        drop->accept();
        if (event->type() == QEvent::Drop) {
            dropped_(paths);
        }
        return true;
    }

private:
    std::function<void(const QStringList&)> dropped_;
};

}  // namespace

void accept_dropped_files(QWidget& window, std::function<void(const QStringList&)> dropped) {
    window.setAcceptDrops(true);
    QCoreApplication::instance()->installEventFilter(new DropFilter(window, std::move(dropped)));
}

}  // namespace graphstep
