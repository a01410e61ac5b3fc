#include "views/timeline/rank_pair_chooser.h"

#include <QComboBox>
#include <QPushButton>

#include "views/theme/widgets.h"

namespace graphstep {

RankPairChooser::RankPairChooser(TimelineState& state)
    : state_(state),
      sides_{new QComboBox, new QComboBox},
      open_(new QPushButton("Open, and Compare Values")) {
    sides_[0]->setObjectName("rank_a");
    sides_[1]->setObjectName("rank_b");
    open_->setObjectName("compare_ranks");
    open_->setToolTip("Open the first rank's capture, with the second as the other side of its diff");
    QHBoxLayout* parts = row(this, 6, 8);
    parts->addWidget(sides_[0]);
    parts->addWidget(plain_label("against", "muted"));
    parts->addWidget(sides_[1]);
    parts->addWidget(open_);
    parts->addStretch();
    for (QComboBox* side : sides_) {
        side->setSizeAdjustPolicy(QComboBox::AdjustToContents);
        connect(side, &QComboBox::activated, this,
                [this] { state_.compare({sides_[0]->currentIndex(), sides_[1]->currentIndex()}); });
    }
    connect(open_, &QPushButton::clicked, this, [this] {
        Q_EMIT state_.rank_requested(sides_[0]->currentIndex(), no_id, sides_[1]->currentIndex());
    });
    hide();
    connect(&state, &TimelineState::files_changed, this, &RankPairChooser::refresh);
}

void RankPairChooser::refresh() {
    setVisible(state_.stack() != nullptr);
    if (state_.stack() == nullptr) {
        return;
    }
    for (const int side : {0, 1}) {
        sides_.at(side)->clear();
        for (const OpenedFile& rank : state_.opened_files()) {
            sides_.at(side)->addItem(
                qt(rank.timeline->title + (rank.timeline->stacked->is_straggler ? ", the straggler" : "")));
        }
        sides_.at(side)->setCurrentIndex(state_.export_job().sides().at(side));
    }
    open_->setVisible(state_.opened_files().front().capture != nullptr);
}

}  // namespace graphstep
