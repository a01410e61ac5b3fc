#include "views/values/axis_bar.h"

#include <QComboBox>
#include <QSpinBox>

#include "views/theme/flow_layout.h"
#include "views/theme/widgets.h"

namespace graphstep {

AxisBar::AxisBar(Inspection& inspection)
    : inspection_(inspection), rows_(new QComboBox), columns_(new QComboBox) {
    (new FlowLayout(this, 3))->addWidget(plain_label("dim", "muted"));
    for (const auto& [choice, name, help] :
         {std::tuple(rows_, "row_axis", "The axis that runs down"),
          std::tuple(columns_, "column_axis", "The axis that runs across")}) {
        choice->setObjectName(name);
        choice->setToolTip(help);
        choice->setSizeAdjustPolicy(QComboBox::AdjustToContents);
        layout()->addWidget(choice);
        connect(choice, &QComboBox::activated, this, [this, choice] { choose_axes(choice == rows_); });
    }
    connect(&inspection, &Inspection::values_changed, this, &AxisBar::list_axes);
    connect(&inspection, &Inspection::element_changed, this, &AxisBar::show_index);
    list_axes();
}

void AxisBar::list_axes() {
    const std::vector<AxisSlice>& slice = inspection_.slice();
    const std::vector<int> shown = long_axes(slice, inspection_.query().axes);
    for (QComboBox* choice : {rows_, columns_}) {
        choice->clear();
        for (const int axis : long_axes(slice, {})) {
            choice->addItem(QString("%1 %2").arg(choice == rows_ ? "↓" : "→").arg(axis), axis);
        }
        choice->setVisible(shown.size() > 1);
        choice->setCurrentIndex(
            shown.size() > 1 ? choice->findData(shown[shown.size() - (choice == rows_ ? 2 : 1)]) : -1);
    }
    while (indices_.size() < slice.size()) {
        QSpinBox* index = indices_.emplace_back(new QSpinBox);
        index->setObjectName(QString("index_%1").arg(indices_.size() - 1));
        index->setPrefix(QString("%1: ").arg(indices_.size() - 1));
        index->setKeyboardTracking(false);
        layout()->addWidget(index);
        connect(index, &QSpinBox::valueChanged, this, &AxisBar::choose_index);
    }
    for (std::size_t axis = 0; axis < indices_.size(); ++axis) {
        const AxisSlice part = axis < slice.size() ? slice[axis] : AxisSlice();
        const std::int64_t last = part.start + (part.count - 1) * part.step;
        const QSignalBlocker quiet(indices_[axis]);
        indices_[axis]->setVisible(part.count > 1 &&
                                   std::max(part.start, last) <= std::numeric_limits<int>::max());
        if (!indices_[axis]->isHidden()) {
            indices_[axis]->setRange(static_cast<int>(std::min(part.start, last)),
                                     static_cast<int>(std::max(part.start, last)));
            indices_[axis]->setSingleStep(static_cast<int>(std::abs(part.step)));
            indices_[axis]->setToolTip(
                QString("The index along axis %1, from %2 to %3").arg(axis).arg(part.start).arg(last));
        }
    }
    show_index();
}

void AxisBar::show_index() {
    const std::vector<std::int64_t> index = inspection_.element_index().value_or(std::vector<std::int64_t>());
    for (std::size_t axis = 0; axis < std::min(index.size(), indices_.size()); ++axis) {
        const QSignalBlocker quiet(indices_[axis]);
        indices_[axis]->setValue(static_cast<int>(index[axis]));
    }
}

void AxisBar::choose_index() {
    if (std::optional<std::vector<std::int64_t>> index = inspection_.element_index()) {
        for (std::size_t axis = 0; axis < index->size(); ++axis) {
            (*index)[axis] = indices_[axis]->isHidden() ? (*index)[axis] : indices_[axis]->value();
        }
        inspection_.set_element_index(*index);
        show_index();
    }
}

// Choosing the other one's axis swaps the two.
void AxisBar::choose_axes(bool rows_changed) {
    const std::vector<int> before = long_axes(inspection_.slice(), inspection_.query().axes);
    const int rows = rows_->currentData().toInt();
    const int columns = columns_->currentData().toInt();
    inspection_.show_last(rows != columns ? std::vector{rows, columns}
                          : rows_changed  ? std::vector{rows, before[before.size() - 2]}
                                          : std::vector{before.back(), columns});
}

}  // namespace graphstep
