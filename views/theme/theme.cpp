#include "views/theme/theme.h"

#include <QApplication>
#include <QFile>
#include <QFontDatabase>
#include <QPainter>
#include <QStyleHints>
#include <QSvgRenderer>

#include <array>

namespace graphstep {
namespace {

QByteArray resource(const QString& path) {
    QFile file(":/" + path);
    return file.open(QIODevice::ReadOnly) ? file.readAll() : QByteArray();
}

}  // namespace

void apply_theme() {
    QApplication::setStyle("Fusion");
    QPalette palette(colors::chrome, colors::chrome);
    palette.setColor(QPalette::Base, colors::paper);
    palette.setColor(QPalette::AlternateBase, colors::canvas);
    palette.setColor(QPalette::Highlight, colors::selection);
    palette.setColor(QPalette::Accent, colors::accent);
    palette.setColor(QPalette::Link, colors::accent);
    palette.setColor(QPalette::PlaceholderText, colors::faint);
    for (const auto role :
         {QPalette::Text, QPalette::WindowText, QPalette::ButtonText, QPalette::HighlightedText}) {
        palette.setColor(role, colors::ink);
        palette.setColor(QPalette::Disabled, role, colors::faint);
    }
    QApplication::setPalette(palette);
    qApp->setStyleSheet(QString::fromUtf8(resource("window.qss")));
    QApplication::setWindowIcon(icon("graphstep"));
}

QIcon icon(const QString& name, QColor color) {
    QSvgRenderer renderer(resource("icons/" + name + ".svg").replace("currentColor", color.name().toUtf8()));
    QIcon result;
    for (const int size : {16, 20, 32, 40, 64, 128}) {
        QPixmap pixmap(size, size);
        pixmap.fill(Qt::transparent);
        QPainter painter(&pixmap);
        renderer.render(&painter);
        painter.end();
        result.addPixmap(pixmap);
    }
    return result;
}

QIcon severity_icon(Severity severity) {
    return icon(QString::fromUtf8(name_of(severity)), severity_color(severity));
}

QColor severity_color(Severity severity) {
    return std::array{colors::error, colors::warning, colors::muted}.at(static_cast<int>(severity));
}

QColor change_color(Hunk::Kind kind) {
    return std::array{colors::faint, colors::difference, colors::warning, colors::accent, colors::good}.at(
        static_cast<int>(kind));
}

QColor stream_color(int stream) {
    constexpr std::array<QRgb, 10> hues{0x3b78dd, 0xe58a1f, 0x1fa06b, 0xd6508f, 0x18aec4,
                                        0xb3a412, 0xa5602e, 0x6fb52c, 0xe0523f, 0x66758f};
    return hues.at(stream % hues.size());
}

QColor tint(QColor color, double amount) {
    const auto blend = [&](int channel) { return static_cast<int>(255 + (channel - 255) * amount); };
    return {blend(color.red()), blend(color.green()), blend(color.blue())};
}

QFont code_font() {
    QFont font = QFontDatabase::systemFont(QFontDatabase::FixedFont);
    font.setFamilies({font.family(), "DejaVu Sans Mono", "Source Code Pro", "Inconsolata"});
    font.setStyleHint(QFont::Monospace);
    font.setPointSizeF(QApplication::font().pointSizeF());
    return font;
}

}  // namespace graphstep
