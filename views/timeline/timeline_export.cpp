#include "views/timeline/timeline_export.h"

#include <QBuffer>
#include <QGuiApplication>
#include <QSvgGenerator>

#include "core/base/error.h"
#include "core/base/text.h"
#include "core/io/chrome_trace.h"
#include "core/io/files.h"
#include "views/theme/theme.h"
#include "views/theme/widgets.h"
#include "views/timeline/timeline_painter.h"

namespace graphstep {
namespace {

constexpr int picture_width = 1200;
constexpr int picture_margin = 10;
constexpr int line_height = 26;

std::string timeline_svg(const Timeline& timeline) {
    QFont font = QGuiApplication::font();
    font.setPixelSize(12);
    const TimelinePainter lanes(timeline, font, picture_width, 0, static_cast<double>(timeline.duration_ns));
    const QSize size(picture_width, static_cast<int>(lanes.height()) + 2 * line_height + picture_margin);

    QBuffer buffer;
    QSvgGenerator generator;
    generator.setOutputDevice(&buffer);
    generator.setResolution(96);
    generator.setSize(size);
    generator.setViewBox(QRect({}, size));
    generator.setTitle("graphstep timeline");
    generator.setDescription({});
    QPainter painter(&generator);
    painter.fillRect(QRect({}, size), colors::paper);
    const auto write_line = [&](int top, const std::string& text, QFont::Weight weight, QColor color) {
        font.setWeight(weight);
        painter.setFont(font);
        painter.setPen(color);
        const QRect line(picture_margin, top, picture_width - 2 * picture_margin, line_height);
        painter.drawText(line, Qt::AlignVCenter,
                         QFontMetrics(font).elidedText(qt(text), Qt::ElideLeft, line.width()));
    };
    write_line(picture_margin / 2, timeline.title, QFont::DemiBold, colors::ink);
    write_line(size.height() - line_height - picture_margin / 2, timeline.caption, QFont::Normal,
               colors::muted);
    painter.translate(0, line_height + picture_margin / 2.0);
    lanes.paint(painter);
    painter.end();
    return buffer.data().toStdString();
}

}  // namespace

void export_timeline(const Timeline& timeline, const std::filesystem::path& path) {
    const std::string extension = lowercase(path.extension());
    if (extension != ".svg" && extension != ".json") {
        throw InputError("cannot tell the format of {}: a timeline is exported to .svg or .json",
                         path.string());
    }
    write_file(path, extension == ".svg" ? timeline_svg(timeline) : chrome_trace(timeline));
}

}  // namespace graphstep
