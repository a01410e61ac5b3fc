#pragma once

#include <QWidget>

#include "core/export/export_job.h"

class QCheckBox;
class QComboBox;
class QDoubleSpinBox;
class QFormLayout;
class QLineEdit;
class QListWidget;
class QSpinBox;

namespace graphstep {

/// The controls for a figure's settings.
class FigureForm : public QWidget {
    Q_OBJECT

public:
    explicit FigureForm(std::vector<OpenedFile> opened_files);

    void show_settings(const FigureSettings& settings);
    /// Throws `InputError` if the range cannot be read.
    FigureSettings settings() const;

Q_SIGNALS:
    void changed();

private:
    void add_size_rows(QFormLayout* form);
    void add_switches(QFormLayout* form);
    void list_lanes();
    void take_lane(int index);
    void report_change();

    std::vector<OpenedFile> opened_files_;
    /// With what the controls do not hold.
    FigureSettings settings_;
    bool filling_ = false;
    QLineEdit* from_;
    QLineEdit* to_;
    QLineEdit* align_;
    QListWidget* lanes_;
    QComboBox* columns_;
    QDoubleSpinBox* width_;
    QDoubleSpinBox* font_size_;
    QComboBox* palette_;
    QSpinBox* dpi_;
    QSpinBox* depth_;
    std::vector<std::pair<QCheckBox*, bool*>> switches_;
    Arrangement listed_;
};

}  // namespace graphstep
