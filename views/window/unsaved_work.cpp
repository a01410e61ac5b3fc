#include "views/window/unsaved_work.h"

#include <QMessageBox>

#include "core/base/installation.h"
#include "core/base/text.h"
#include "views/theme/widgets.h"

namespace graphstep {

void UnsavedWork::confirm(std::function<void()> close, bool quits) {
    const DocumentPtr& document = parts_.session.document();
    const bool has_capture = document && document->scratch && !saver_.has_saved(document) &&
                             document->capture.options.folder != sample_models_folder();
    const TimelineState* timeline = parts_.pages.timeline();
    const std::int64_t markers =
        timeline == nullptr ? 0 : std::ssize(timeline->arrangement().choices.markers);
    QStringList losses;
    if (has_capture) {
        losses.append("The capture of " + qt_line(document->capture.options.target) + " is not saved.");
    }
    if (markers > 0) {
        losses.append(qt("The timeline has " + count_text(markers, "marker") +
                         ", which only an export or a preset keeps."));
    }
    if (quits && parts_.run.running()) {
        losses.append("The program is still running, and would be stopped.");
    }
    if (losses.isEmpty()) {
        return close();
    }
    auto* question = new QMessageBox(QMessageBox::Question, "graphstep", losses.join('\n'),
                                     QMessageBox::Discard | QMessageBox::Cancel |
                                         (has_capture ? QMessageBox::Save : QMessageBox::NoButton),
                                     &parts_.window);
    question->setObjectName("unsaved_work");
    question->setTextFormat(Qt::PlainText);
    question->setAttribute(Qt::WA_DeleteOnClose);
    question->button(QMessageBox::Discard)->setText(quits ? "&Quit Anyway" : "&Discard");
    question->setDefaultButton(has_capture ? QMessageBox::Save : QMessageBox::Cancel);
    connect(
        question, &QMessageBox::finished, this,
        [this, close = std::move(close)](int answer) {
            if (answer == QMessageBox::Discard) {
                close();
            } else if (answer == QMessageBox::Save && parts_.session.document()) {
                saver_.save(true, close);
            }
        },
        Qt::QueuedConnection);
    question->open();
}

}  // namespace graphstep
