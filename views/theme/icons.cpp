#include "views/theme/icons.h"

#include <QFile>
#include <QIconEngine>
#include <QPainter>
#include <QPixmapCache>
#include <QSvgRenderer>

namespace graphstep {
namespace {

class ThemedIcon : public QIconEngine {
public:
    ThemedIcon(QString name, ColorRole color) : name_(std::move(name)), color_(color) {}

    QIconEngine* clone() const override { return new ThemedIcon(name_, color_); }

    void paint(QPainter* painter, const QRect& rect, QIcon::Mode mode, QIcon::State state) override {
        painter->drawPixmap(rect, pixmap(rect.size() * painter->device()->devicePixelRatio(), mode, state));
    }

    QPixmap pixmap(const QSize& size, QIcon::Mode mode, QIcon::State /*state*/) override {
        const QColor color = mode == QIcon::Disabled ? tint(colors().faint, 0.6) : colors().*color_;
        const QString key =
            QString("icon %1 %2 %3 %4").arg(name_, color.name()).arg(size.width()).arg(size.height());
        QPixmap drawn;
        if (!size.isEmpty() && !QPixmapCache::find(key, &drawn)) {
            drawn = draw(size, color);
            QPixmapCache::insert(key, drawn);
        }
        return drawn;
    }

    /// A window manager is given a picture of each.
    QList<QSize> availableSizes(QIcon::Mode /*mode*/, QIcon::State /*state*/) override {
        return {{16, 16}, {32, 32}, {64, 64}, {128, 128}};
    }

private:
    QPixmap draw(QSize size, QColor color) const {
        QFile file(":/icons/" + name_ + ".svg");
        QByteArray svg = file.open(QIODevice::ReadOnly) ? file.readAll() : QByteArray();
        QPixmap drawn(size);
        drawn.fill(Qt::transparent);
        QPainter painter(&drawn);
        QSvgRenderer renderer(svg.replace("currentColor", color.name().toUtf8()));
        renderer.setAspectRatioMode(Qt::KeepAspectRatio);
        renderer.render(&painter);
        painter.end();
        return drawn;
    }

    QString name_;
    ColorRole color_;
};

}  // namespace

QIcon icon(const QString& name, ColorRole color) {
    return QIcon(new ThemedIcon(name, color));
}

QIcon severity_icon(Severity severity) {
    return icon(QString::fromUtf8(name_of(severity)), severity_role(severity));
}

IconLabel::IconLabel(int side, const QIcon& shown) : icon_(shown) {
    setFixedSize(side, side);
}

void IconLabel::set_icon(const QIcon& shown) {
    icon_ = shown;
    update();
}

void IconLabel::paintEvent(QPaintEvent* /*event*/) {
    QPainter painter(this);
    icon_.paint(&painter, rect());
}

}  // namespace graphstep
