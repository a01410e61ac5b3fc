#pragma once

#include <QWidget>

#include "core/trace/capture.h"
#include "views/start/recent.h"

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
    void recent_chosen(const graphstep::Recent& entry);

protected:
    void showEvent(QShowEvent* event) override;

private:
    QLayout* build_header();
    QListWidget* build_samples();

    QLabel* tip_;
    QListWidget* recent_ = nullptr;
    std::vector<Recent> entries_;
};

}  // namespace graphstep
