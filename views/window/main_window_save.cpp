// Saving and exporting.

#include <spdlog/spdlog.h>

#include <QFileInfo>
#include <QStatusBar>

#include "core/base/text.h"
#include "core/io/capture_file.h"
#include "views/export/export_dialog.h"
#include "views/graph/dump_page.h"
#include "views/graph/graph_export.h"
#include "views/graph/graph_panel.h"
#include "views/graph/graph_view.h"
#include "views/notice/file_chooser.h"
#include "views/notice/notice_bar.h"
#include "views/session/background.h"
#include "views/theme/widgets.h"
#include "views/window/main_window.h"
#include "views/window/workspace.h"

namespace graphstep {
namespace {

constexpr int message_ms = 6000;
const char* const capture_filter = "Captures (*.gstep);;All files (*)";

}  // namespace

QString MainWindow::suggested_stem() {
    const DocumentPtr& document =
        dump_page_->session().document() ? dump_page_->session().document() : session_.document();
    if (document && document->scratch) {
        const QString target = qt_path(document->capture.options.target);
        return QFileInfo(target.left(target.lastIndexOf(':'))).completeBaseName();
    }
    if (!document && trace_.stack() != nullptr) {
        return "ranks";
    }
    return qt_path(title_of_file(document ? document->file : trace_.subjects().front().file));
}

void MainWindow::write_in_background(const QString& path, std::function<void()> write,
                                     std::function<void()> done) {
    show_progress("Writing " + QFileInfo(path).fileName(), -1);
    in_background(
        this,
        [write = std::move(write)] {
            write();
            return true;
        },
        [this, path, done = std::move(done)](bool /*written*/) {
            show_progress({}, 0);
            spdlog::info("wrote {}", one_line(path.toStdString()));
            statusBar()->showMessage("Wrote " + path, message_ms);
            if (done) {
                done();
            }
        },
        [this](const QString& error) {
            show_progress({}, 0);
            notice_->report(error);
        });
}

void MainWindow::save(bool with_tensors) {
    choose_file(this, "Save the Capture", capture_filter,
                suggested_stem() + (with_tensors ? ".gstep" : "-no-tensors.gstep"),
                [this, with_tensors, document = session_.document()](const QString& path) {
                    if (with_tensors) {
                        session_.engine().keep_host_copy();
                    }
                    write_in_background(
                        path,
                        [document, file = native_path(path), with_tensors] {
                            copy_capture(document->file, file, with_tensors);
                        },
                        [this, path, with_tensors, document] {
                            settings::add_recent_file(path);
                            if (with_tensors && document == session_.document()) {
                                setWindowTitle(QFileInfo(path).fileName() + " – graphstep");
                            }
                        });
                });
}

void MainWindow::export_figure(ExportView view) {
    if (timeline() == nullptr) {
        return export_graph_as();
    }
    ExportJob job = timeline()->export_job();
    job.streams = session_.tasks() ? std::optional(session_.tasks()->cap) : std::nullopt;
    (new ExportDialog(std::move(job), view, suggested_stem(), this))->open();
}

void MainWindow::export_graph_as() {
    const GraphView& graph = session_.document() ? *workspace_->graph() : *dump_page_->graph().view();
    if (!graph.is_laid_out()) {
        statusBar()->showMessage("The graph is still being laid out.", message_ms);
        return;
    }
    choose_file(this, "Export the Graph",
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
