#include "views/export/figure.h"

#include <QBuffer>
#include <QFontDatabase>
#include <QPdfWriter>
#include <QRegularExpression>
#include <QSvgGenerator>
#include <QTextLayout>

#include "core/base/error.h"

namespace graphstep {
namespace {

constexpr double most_figure_pixels = 2e8;
constexpr double longest_figure_side = 32'000;
constexpr double longest_page_points = 14'400;

/// The first few have the same widths, so an SVG keeps its layout on a machine that has another of them.
QString figure_font_family() {
    static const QString family = [] {
        const QStringList installed = QFontDatabase::families();
        for (const char* wanted :
             {"Liberation Sans", "Arimo", "Arial", "Helvetica", "Nimbus Sans", "DejaVu Sans", "Ubuntu"}) {
            // Qt adds the foundry to a family that several have.
            if (std::ranges::any_of(
                    installed, [&](const QString& name) { return name.section(" [", 0, 0) == wanted; })) {
                return QString(wanted);
            }
        }
        return QFont().family();
    }();
    return family;
}

QSize whole_points(QSizeF size) {
    return {static_cast<int>(std::ceil(size.width() / Figure::units_per_point)),
            static_cast<int>(std::ceil(size.height() / Figure::units_per_point))};
}

void paint_on(QPaintDevice& device, const Figure& figure, double scale) {
    QPainter painter(&device);
    painter.setRenderHints(QPainter::Antialiasing | QPainter::TextAntialiasing);
    painter.scale(scale, scale);
    painter.fillRect(QRectF({}, whole_points(figure.size) * Figure::units_per_point), Qt::white);
    figure.paint(painter);
}

}  // namespace

TimelineLook Figure::look_for(const FigureSettings& settings) {
    QFont font(figure_font_family());
    font.setPixelSize(qRound(settings.font_pt * units_per_point));
    font.setHintingPreference(QFont::PreferNoHinting);
    font.setStyleStrategy(QFont::NoSubpixelAntialias);
    return {font,
            settings.palette == FigurePalette::grey ? TimelinePalette::for_grey_print()
                                                    : TimelinePalette::for_color_print(),
            units_per_point / 2, true};
}

double Figure::width_for(const FigureSettings& settings) {
    return units_per_point * std::round(settings.width_mm / 25.4 * units_per_inch / units_per_point);
}

QImage Figure::image(double dpi) const {
    const QSizeF pixels = QSizeF(whole_points(size)) * units_per_point * dpi / units_per_inch;
    QImage made;
    if (pixels.width() * pixels.height() <= most_figure_pixels &&
        std::max(pixels.width(), pixels.height()) <= longest_figure_side) {
        made = QImage(pixels.toSize(), QImage::Format_RGB32);
    }
    if (made.isNull()) {
        throw InputError(
            "the picture would have {:.0f} by {:.0f} pixels, which is too many; lower the DPI, or show fewer "
            "lanes",
            pixels.width(), pixels.height());
    }
    made.fill(Qt::white);
    paint_on(made, *this, dpi / units_per_inch);
    made.setDotsPerMeterX(qRound(dpi / 0.0254));
    made.setDotsPerMeterY(made.dotsPerMeterX());
    return made;
}

QByteArray Figure::png(int dpi) const {
    QBuffer buffer;
    image(dpi).save(&buffer, "PNG");
    return buffer.data();
}

QByteArray Figure::svg() const {
    const QSize whole = whole_points(size) * units_per_point;
    QBuffer buffer;
    QSvgGenerator generator;
    generator.setOutputDevice(&buffer);
    generator.setResolution(static_cast<int>(units_per_inch));
    generator.setSize(whole);
    generator.setViewBox(QRect({}, whole));
    generator.setTitle(title);
    generator.setDescription({});
    paint_on(generator, *this, 1);
    QString text = QString::fromUtf8(buffer.data());
    // Qt writes a group at each change of state, whether anything is drawn in it or not.
    text.remove(QRegularExpression(R"(<g [^>]*>\s*</g>\s*)"));
    text.remove(QRegularExpression(R"([\x{fffe}\x{ffff}])"));
    const QString family = "font-family=\"" + figure_font_family().toHtmlEscaped();
    return text.replace(family + '"', family + ", Arial, Helvetica, sans-serif\"").toUtf8();
}

QByteArray Figure::pdf() const {
    if (whole_points(size).height() > longest_page_points) {
        throw InputError(
            "the figure would be {:.1f} m tall, which is too much for a PDF page; show fewer lanes",
            millimetres().height() / 1000);
    }
    QBuffer buffer;
    buffer.open(QIODevice::WriteOnly);
    QPdfWriter writer(&buffer);
    writer.setTitle(title);
    writer.setCreator("graphstep");
    writer.setResolution(static_cast<int>(units_per_inch));
    writer.setPageLayout(
        {QPageSize(whole_points(size), {}, QPageSize::ExactMatch), QPageLayout::Portrait, {}});
    paint_on(writer, *this, 1);
    return buffer.data();
}

QStringList wrapped(const QString& text, const QFont& font, double width) {
    QTextLayout layout(text, font);
    QTextOption option;
    option.setWrapMode(QTextOption::WrapAtWordBoundaryOrAnywhere);
    option.setUseDesignMetrics(true);
    layout.setTextOption(option);
    QStringList lines;
    layout.beginLayout();
    for (QTextLine line = layout.createLine(); line.isValid() && !text.isEmpty();
         line = layout.createLine()) {
        line.setLineWidth(width);
        lines.append(text.mid(line.textStart(), line.textLength()).trimmed());
    }
    layout.endLayout();
    return lines;
}

}  // namespace graphstep
