#include "views/graph/graph_export.h"

#include <QBuffer>
#include <QGuiApplication>
#include <QPdfWriter>
#include <QSvgGenerator>

#include "core/analysis/op_errors.h"
#include "core/base/error.h"
#include "core/base/text.h"
#include "core/export/export_job.h"
#include "core/export/graph_text.h"
#include "core/report/stream_report.h"
#include "views/graph/graph_painter.h"
#include "views/theme/theme.h"
#include "views/theme/widgets.h"

namespace graphstep {
namespace {

constexpr double narrowest_picture = 640;
constexpr double caption_height = 46;
constexpr double longest_pdf_side = 14'400;
constexpr double longest_png_side = 16'000;
constexpr double most_png_pixels = 1e8;

/// Paints at the size that the layout was measured for, whatever the device's resolution.
void paint_picture(QPaintDevice& device, const GraphScene& scene, QSizeF size, double scale) {
    QPainter painter(&device);
    painter.setFont(scene.layout.font());
    painter.scale(scale, scale);
    painter.fillRect(QRectF({}, size), colors().paper);
    painter.setPen(colors().muted);
    painter.drawText(
        QRectF(10, size.height() - caption_height, size.width() - 20, caption_height),
        Qt::AlignCenter | Qt::TextWordWrap,
        (scene.document->dump ? "" : qt(stream_summary(scene.tasks->statistics)) + "\n") + scene.legend());
    const QSizeF graph = scene.layout.inside(Outline::root)->size;
    painter.translate((size.width() - graph.width()) / 2, 0);
    paint_graph(painter, scene, QRectF({}, graph), 1);
}

}  // namespace

std::string graph_picture(const GraphScene& scene, const std::string& extension) {
    const OnWhitePaper on_white;
    const QSizeF size = scene.layout.inside(Outline::root)->size.expandedTo({narrowest_picture, 0}) +
                        QSizeF(60, caption_height);
    const double longest = std::max(size.width(), size.height());
    QBuffer buffer;
    buffer.open(QIODevice::WriteOnly);
    if (extension == ".svg") {
        QSvgGenerator generator;
        generator.setOutputDevice(&buffer);
        generator.setResolution(96);
        generator.setSize(size.toSize());
        generator.setViewBox(QRectF({}, size));
        generator.setTitle("graphstep task graph");
        generator.setDescription({});
        paint_picture(generator, scene, size, 1);
    } else if (extension == ".pdf") {
        const double scale = std::min(0.75, longest_pdf_side / longest);
        QPdfWriter writer(&buffer);
        writer.setResolution(72);
        writer.setPageLayout({QPageSize(size * scale, QPageSize::Point, {}, QPageSize::ExactMatch),
                              QPageLayout::Portrait,
                              {}});
        paint_picture(writer, scene, size, scale);
    } else {
        const double scale = std::min(
            {2.0, longest_png_side / longest, std::sqrt(most_png_pixels / size.width() / size.height())});
        if (scale < 0.5) {
            throw InputError(
                "the graph is too large for a readable PNG; open fewer modules, or export it as .svg");
        }
        QImage image((size * scale).toSize(), QImage::Format_RGB32);
        image.fill(colors().paper);
        paint_picture(image, scene, size, scale);
        image.save(&buffer, "PNG");
    }
    return buffer.data().toStdString();
}

void export_graph(const GraphScene& scene, const std::filesystem::path& path) {
    if (const std::string format = format_of(ExportView::graph, path);
        needs_window_program(ExportView::graph, format)) {
        return write_file(path, graph_picture(scene, format));
    }
    const DocumentPtr& document = scene.document;
    const OpenedFile opened_file{
        .file = document->file, .capture = document->shared_capture, .dump = document->dump};
    ExportJob{.opened_files = {opened_file}, .streams = scene.tasks->cap}.write_data(ExportView::graph, path);
}

GraphScene scene_for_export(const DocumentPtr& document, int depth, Coloring coloring, int readable_boxes) {
    const Outline& outline = document->graph.outline;
    GraphStyle style{document->dump ? Coloring::stream : coloring};
    if (const ComparisonPtr comparison =
            coloring == Coloring::error ? Comparison::make(document, document, {}) : nullptr) {
        for (const ReplayCheck& check : document->capture.replay_checks) {
            if (check.run == comparison->diff.right.index &&
                document->capture.main_run == document->capture.captured_run()) {
                style.errors = errors_by_op(check.values, comparison->diff);
            }
        }
    }
    const std::set<NodeId> expanded =
        depth < 0 ? groups_worth_opening(outline, readable_boxes, 0) : groups_down_to(outline, depth);
    return {document, document->tasks,
            GraphLayout(*document, *document->tasks, expanded, QGuiApplication::font()), std::move(style)};
}

}  // namespace graphstep
