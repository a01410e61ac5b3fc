#include "views/window/file_saver.h"

#include <spdlog/spdlog.h>

#include <QFileInfo>

#include "core/base/files.h"
#include "core/base/text.h"
#include "core/log/capture_file.h"
#include "views/export/export_dialog.h"
#include "views/graph/dump_page.h"
#include "views/graph/graph_export.h"
#include "views/graph/graph_panel.h"
#include "views/graph/graph_view.h"
#include "views/notice/file_chooser.h"
#include "views/session/background.h"
#include "views/start/recent.h"
#include "views/theme/widgets.h"
#include "views/window/workspace.h"

namespace graphstep {
namespace {

constexpr int message_ms = 6000;
const char* const capture_filter = "Captures (*.gstep);;All files (*)";

}  // namespace

QString FileSaver::suggested_stem() const {
    const DocumentPtr& document = parts_.pages.dump().session().document()
                                      ? parts_.pages.dump().session().document()
                                      : parts_.session.document();
    if (document && document->scratch) {
        const QString target = qt_path(document->capture.options.target);
        return QFileInfo(target.left(target.lastIndexOf(':'))).completeBaseName();
    }
    if (!document && parts_.trace.stack() != nullptr) {
        return "ranks";
    }
    return qt_path(title_of_file(document ? document->file : parts_.trace.opened_files().front().file));
}

void FileSaver::write_in_background(const QString& path, std::function<void()> write,
                                    std::function<void()> done) {
    parts_.status.show_progress("Writing " + QFileInfo(path).fileName(), -1);
    in_background(
        this,
        [write = std::move(write)] {
            write();
            return true;
        },
        [this, path, done = std::move(done)](bool /*written*/) {
            parts_.status.show_progress({}, 0);
            spdlog::info("wrote {}", one_line(path.toStdString()));
            parts_.status.showMessage("Wrote " + path, message_ms);
            if (done) {
                done();
            }
        },
        [this](const QString& error) {
            parts_.status.show_progress({}, 0);
            parts_.notice.report(error);
        });
}

void FileSaver::save(bool with_tensors, std::function<void()> done) {
    choose_file(&parts_.window, "Save the Capture", capture_filter,
                suggested_stem() + (with_tensors ? ".gstep" : "-no-tensors.gstep"),
                [this, with_tensors, done = std::move(done),
                 document = parts_.session.document()](const QString& path) {
                    if (with_tensors) {
                        parts_.session.engine().keep_host_copy();
                    }
                    write_in_background(
                        path,
                        [document, file = native_path(path), with_tensors] {
                            copy_capture(document->file, file, with_tensors);
                        },
                        [this, path, with_tensors, document, done] {
                            add_recent(path);
                            if (with_tensors && document == parts_.session.document()) {
                                parts_.window.setWindowTitle(QFileInfo(path).fileName() + " – graphstep");
                                saved_ = document;
                            }
                            if (done) {
                                done();
                            }
                        });
                });
}

void FileSaver::export_figure(ExportView view) {
    if (parts_.pages.timeline() == nullptr) {
        return export_graph_as();
    }
    ExportJob job = parts_.pages.timeline()->export_job();
    job.streams = parts_.session.tasks() ? std::optional(parts_.session.tasks()->cap) : std::nullopt;
    (new ExportDialog(std::move(job), view, suggested_stem(), &parts_.window))->open();
}

void FileSaver::export_graph_as() {
    const GraphView& graph =
        parts_.session.document() ? *parts_.pages.workspace().graph() : *parts_.pages.dump().graph().view();
    if (!graph.is_laid_out()) {
        parts_.status.showMessage("The graph is still being laid out.", message_ms);
        return;
    }
    choose_file(&parts_.window, "Export the Graph",
                "As shown, SVG (*.svg);;As shown, PDF (*.pdf);;As shown, PNG (*.png);;All tasks, Graphviz "
                "(*.dot);;All tasks, JSON (*.json)",
                suggested_stem() + "-graph.svg", [this, scene = graph.scene()](const QString& path) {
                    write_in_background(path, [scene, file = native_path(path)] {
                        require_distinct(scene.document->file, file);
                        export_graph(scene, file);
                    });
                });
}

}  // namespace graphstep
