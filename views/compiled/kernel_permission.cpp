#include "views/compiled/kernel_permission.h"

#include <QPushButton>

#include "views/theme/widgets.h"

namespace graphstep {

KernelPermissionBar::KernelPermissionBar(Session& session) : session_(session) {
    setProperty("tone", "caution");
    QLabel* text = paragraph();
    text->setText(
        "This capture, or the one that it is compared with, has compiled kernels, which are code. Values are "
        "shown up to the first of them. Let them run only if you trust the files.");
    auto* allow = new QPushButton("Run the Kernels");
    allow->setObjectName("allow_kernels");
    QHBoxLayout* layout = row(this, 8, 10);
    layout->addWidget(text, 1);
    layout->addWidget(allow);
    connect(allow, &QPushButton::clicked, this, [this] {
        session_.playback().change([](Scenario& scenario) { scenario.runs_kernels = true; }, this);
    });
    connect(&session.playback(), &Playback::scenario_changed, this, &KernelPermissionBar::refresh);
    connect(&session, &Session::comparison_changed, this, &KernelPermissionBar::refresh);
    hide();
}

void KernelPermissionBar::set_capture_in_front(bool is_in_front) {
    is_in_front_ = is_in_front;
    refresh();
}

void KernelPermissionBar::refresh() {
    const DocumentPtr& shown = session_.document();
    const ComparisonPtr& comparison = session_.comparison();
    const bool has_kernels =
        shown && shown->run().has_state &&
        (shown->symbols().has_kernels() || (comparison && comparison->other->symbols().has_kernels()));
    setVisible(is_in_front_ && has_kernels && !session_.playback().scenario().runs_kernels);
}

}  // namespace graphstep
