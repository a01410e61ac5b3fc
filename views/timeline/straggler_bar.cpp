#include "views/timeline/straggler_bar.h"

#include <QToolButton>

#include "core/export/rank_report.h"
#include "views/notice/marks.h"
#include "views/theme/widgets.h"

namespace graphstep {

StragglerBar::StragglerBar(const TimelineState& state)
    : state_(state),
      summary_(paragraph("heading")),
      limits_(paragraph("muted")),
      made_up_(made_up_mark("ranks_made_up")),
      emulated_(emulation_mark("ranks_emulated")) {
    summary_->setObjectName("straggler");
    limits_->setObjectName("rank_limits");
    QVBoxLayout* words = column(nullptr, 0, 2);
    words->addWidget(summary_);
    words->addWidget(limits_);
    QHBoxLayout* parts = row(this, 8, 10);
    parts->addLayout(words, 1);
    parts->addWidget(made_up_, 0, Qt::AlignVCenter);
    parts->addWidget(emulated_, 0, Qt::AlignVCenter);
    hide();
    connect(&state, &TimelineState::files_changed, this, &StragglerBar::refresh);
}

void StragglerBar::add_button(QAction* action) {
    static_cast<QBoxLayout*>(layout())->insertWidget(0, button_while_enabled(action));
}

void StragglerBar::refresh() {
    const RankStack* stack = state_.stack();
    setVisible(stack != nullptr);
    if (stack == nullptr) {
        return;
    }
    restyle(this, "tone", stack->lateness.straggler == no_id ? "plain" : "caution");
    summary_->setText(qt(stack->lateness.summary));
    QStringList limits;
    std::ranges::transform(stack_sentences(*stack), std::back_inserter(limits), qt_line);
    limits_->setText(limits.join(' '));
    limits_->setVisible(!limits.isEmpty());
    made_up_->setVisible(std::ranges::any_of(
        stack->files, [](const RankFile& rank) { return rank.membership.peers == Peers::imitated; }));
    emulated_->setVisible(std::ranges::any_of(state_.opened_files(), [](const OpenedFile& rank) {
        return rank.capture && rank.capture->options.emulated;
    }));
}

}  // namespace graphstep
