#pragma once

#include <QDialog>

#include <functional>

#include "views/run/launch.h"

class QCheckBox;
class QLabel;
class QLineEdit;
class QSpinBox;

namespace graphstep {

class HostField;
class MoreOptions;
class RankFields;

/// Asks which program to run, and stays open until that can start.
class LaunchDialog : public QDialog {
public:
    /// `python` stands in for an interpreter that is left out.
    LaunchDialog(const Launch& launch, const QString& python, QWidget* parent);

    std::function<void(const Launch&)> on_launch;
    void accept() override;

private:
    QLayout* build_form(const Launch& launch);
    /// The field, with a button that fills it in from a file dialog.
    QLayout* with_chooser(QLineEdit* field, bool for_folder, std::function<void(const QString&)> chosen = {});
    void use_script(const QString& file);
    Launch entered() const;

    QLineEdit* interpreter_;
    QLineEdit* folder_;
    HostField* host_;
    QLineEdit* arguments_;
    QLineEdit* variables_;
    QLineEdit* module_;
    QLineEdit* function_;
    QLineEdit* keep_replays_;
    QLineEdit* output_;
    QSpinBox* warm_ups_;
    QSpinBox* retraces_;
    RankFields* ranks_;
    QCheckBox* save_tensors_;
    QCheckBox* emulate_;
    MoreOptions* more_;
    QLabel* problem_;
};

}  // namespace graphstep
