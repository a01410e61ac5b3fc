#pragma once

#include <QDialog>

#include "core/export/export_job.h"

class QComboBox;
class QLabel;

namespace graphstep {

class FigureForm;

/// A figure's settings beside a preview at print size. It writes what `graphstep export` would.
class ExportDialog : public QDialog {
public:
    /// The view is the timeline, the diff or the report.
    ExportDialog(ExportJob job, ExportView view, const QString& suggested_stem, QWidget* parent);

private:
    QLayout* build_controls();
    QLayout* build_buttons();
    ExportView view() const;
    /// Nothing, with the reason shown, if the settings cannot be read.
    std::optional<ExportJob> current_job();
    void draw_preview();
    void tell(const QString& text, const char* role);
    void list_presets(const QString& current);
    void ask_to_save_preset();
    void save();
    void copy();

    ExportJob job_;
    QString suggested_stem_;
    QComboBox* view_;
    QComboBox* presets_;
    QComboBox* zoom_;
    FigureForm* form_;
    QLabel* preview_;
    QLabel* status_;
    /// One preview is drawn at a time, and the newest wish follows it.
    bool drawing_ = false;
    bool stale_ = false;
};

}  // namespace graphstep
