#include "views/theme/flow_layout.h"

namespace graphstep {

FlowLayout::FlowLayout(QWidget* parent, int gap) : QLayout(parent), gap_(gap) {
    setContentsMargins({});
}

QSize FlowLayout::minimumSize() const {
    QSize size(0, 0);
    std::ranges::for_each(items_, [&](const QLayoutItem* item) { size = size.expandedTo(item->sizeHint()); });
    return size;
}

void FlowLayout::setGeometry(const QRect& room) {
    QLayout::setGeometry(room);
    arrange(room, true);
}

int FlowLayout::arrange(const QRect& room, bool moves) const {
    constexpr int line_gap = 2;
    const int line_height = minimumSize().height();
    QPoint at(0, 0);
    for (QLayoutItem* item : items_) {
        if (item->isEmpty()) {
            continue;
        }
        const int width = item->sizeHint().width();
        if (at.x() > 0 && at.x() + width > room.width()) {
            at = {0, at.y() + line_height + line_gap};
        }
        if (moves) {
            item->setGeometry({room.topLeft() + at, QSize(width, line_height)});
        }
        at.rx() += width + gap_;
    }
    return at.y() + line_height;
}

}  // namespace graphstep
