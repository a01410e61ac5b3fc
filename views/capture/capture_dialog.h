#pragma once

#include <QDialog>

#include "views/capture/capture_job.h"

class QCheckBox;
class QComboBox;
class QLabel;
class QLineEdit;
class QProgressBar;
class QSpinBox;

namespace graphstep {

class HostField;
class OutputView;
class RankFields;

/// Asks what to capture, and shows the capture's progress.
class CaptureDialog : public QDialog {
    Q_OBJECT

public:
    CaptureDialog(const CheckOptions& options, const std::string& python, QWidget* parent);

    /// It calls `start` if the capture may begin.
    std::function<void(const CheckOptions& entered, std::function<void()> start)> confirm;

    CheckOptions entered() const;
    void start();
    void reject() override;
    std::string python() const;
    Host host() const;
    std::unique_ptr<EngineLink> take_engine() { return job_->take_engine(); }

Q_SIGNALS:
    void printed(const QString& text);
    void captured(const graphstep::DocumentPtr& document);

private:
    QWidget* build_form(const std::string& python);
    void list_definitions();
    void browse();
    void start_job();
    void show_progress(const QString& stage, double fraction);
    void show_form(const QString& error);

    CheckOptions options_;
    QWidget* form_ = nullptr;
    QLineEdit* target_ = nullptr;
    QComboBox* definitions_ = nullptr;
    QLineEdit* shapes_ = nullptr;
    QLineEdit* inputs_ = nullptr;
    RankFields* ranks_ = nullptr;
    HostField* host_ = nullptr;
    QLineEdit* folder_ = nullptr;
    QLineEdit* python_ = nullptr;
    QComboBox* device_ = nullptr;
    QCheckBox* train_ = nullptr;
    QSpinBox* warm_ups_ = nullptr;
    QSpinBox* retraces_ = nullptr;
    QSpinBox* timeout_ = nullptr;
    QCheckBox* timing_ = nullptr;
    QSpinBox* streams_ = nullptr;
    QLabel* status_ = nullptr;
    QProgressBar* progress_ = nullptr;
    OutputView* output_ = nullptr;
    QPushButton* start_button_ = nullptr;
    std::unique_ptr<CaptureJob> job_;
};

}  // namespace graphstep
