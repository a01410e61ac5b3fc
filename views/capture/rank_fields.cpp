#include "views/capture/rank_fields.h"

#include <QSpinBox>

#include "views/theme/widgets.h"

namespace graphstep {

RankFields::RankFields(int world_size, int rank)
    : world_size_(spin_box(world_size, 1'000'000, {})), rank_(spin_box(rank, 1'000'000, {})) {
    setToolTip(
        "With a world size above 1, one process runs as this rank. The other ranks are imitated, so the "
        "results of collectives are made up.");
    world_size_->setObjectName("world_size");
    world_size_->setMinimum(1);
    world_size_->setPrefix("World size: ");
    rank_->setObjectName("rank");
    rank_->setPrefix("Rank: ");
    const auto follow_size = [this](int size) {
        rank_->setMaximum(size - 1);
        rank_->setEnabled(size > 1);
    };
    follow_size(world_size_->value());
    connect(world_size_, &QSpinBox::valueChanged, this, follow_size);
    QHBoxLayout* both = row(this, 0, 6);
    both->addWidget(world_size_, 1);
    both->addWidget(rank_, 1);
}

int RankFields::world_size() const {
    return world_size_->value();
}

int RankFields::rank() const {
    return rank_->value();
}

}  // namespace graphstep
