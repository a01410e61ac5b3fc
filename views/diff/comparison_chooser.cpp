#include "views/diff/comparison_chooser.h"

#include "core/trace/describe.h"
#include "views/notice/file_chooser.h"
#include "views/theme/widgets.h"

namespace graphstep {
namespace {

constexpr int another_file = -1;
constexpr int the_chosen_file = -2;

}  // namespace

ComparisonChooser::ComparisonChooser(Session& session) : session_(session) {
    setSizeAdjustPolicy(QComboBox::AdjustToContents);
    connect(&session, &Session::comparison_changed, this, &ComparisonChooser::refresh);
    connect(this, &QComboBox::activated, this, [this] {
        if (const int choice = currentData().toInt(); choice == another_file) {
            refresh();
            choose_file_to_compare(session_, window());
        } else if (choice != the_chosen_file) {
            session_.compare_with_run(choice);
        }
    });
}

void ComparisonChooser::refresh() {
    clear();
    if (!session_.document()) {
        return;
    }
    const Capture& capture = session_.document()->capture;
    const ComparisonPtr& comparison = session_.comparison();
    for (int run = 0; run < std::ssize(capture.runs); ++run) {
        if (run != capture.main_run) {
            addItem(qt(run_name(capture, run)), run);
        }
    }
    if (comparison && !comparison->within_capture()) {
        addItem(qt(comparison->other_name()), the_chosen_file);
    }
    addItem("another capture…", another_file);
    setCurrentIndex(!comparison ? -1
                                : findData(comparison->within_capture() ? comparison->diff.right.index
                                                                        : the_chosen_file));
}

void choose_file_to_compare(Session& session, QWidget* parent) {
    choose_file(parent, "Compare With", "Captures (*.gstep);;All files (*)", {},
                [&session](const QString& path) { session.compare_with_file(path); });
}

}  // namespace graphstep
