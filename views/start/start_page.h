#pragma once

#include <QWidget>

#include "core/trace/capture.h"

class QLabel;
class QListWidget;

namespace graphstep {

/// What the window shows while nothing is open.
class StartPage : public QWidget {
    Q_OBJECT

public:
    StartPage();

Q_SIGNALS:
    void capture_requested();
    void launch_requested();
    void open_requested();
    void sample_chosen(const graphstep::CheckOptions& options);
    void file_chosen(const QString& path);

protected:
    void showEvent(QShowEvent* event) override;

private:
    QLayout* build_header();
    QListWidget* build_samples();

    QLabel* tip_;
    QListWidget* recent_ = nullptr;
};

}  // namespace graphstep
